"""What a sync stores, and how long values and history live."""

import gc

import numpy as np
import pytest

import jute as jt


def ones(size=1000):
    return jt.array(np.ones(size, np.float32))


@pytest.fixture(autouse=True)
def no_garbage():
    gc.collect()


def test_a_sync_also_computes_what_is_held_and_unconsumed(counting):
    x = ones()
    jt.sync_all()
    unrelated, asked = x.sum(), x.exp()
    asked.sync()
    before = jt.stats()["kernels_launched"]
    assert unrelated.item() == 1000
    assert jt.stats()["kernels_launched"] == before


def test_a_held_intermediate_is_not_stored_but_can_be_read(counting):
    x = ones()
    with counting() as counted:
        doubled = x * 2
        result = (doubled + 1).sync()
    assert counted["live_bytes"] < 2 * 4000
    assert (doubled.numpy()[0], result.numpy()[0]) == (2, 3)


@pytest.mark.parametrize(
    "advance",
    [lambda x: x + 1 / len(x), lambda x: jt.concat([x, ones(1)]), lambda x: jt.nn.pad(x, (0, 1), value=1)],
    ids=["update", "concat", "pad"],
)
def test_a_state_that_is_only_ever_read_through_another_value_does_not_pile_up(advance):
    state, sizes = jt.zeros(64), []
    for step in range(1, 12):
        state = advance(state)
        assert state.sum().item() == step
        sizes.append(jt.stats()["live_nodes"])
    assert sizes[3] == sizes[-1]


def test_history_ends_with_the_last_held_ancestor_or_descendant(counting):
    with counting() as counted:
        x = ones()
        y = (x * x).exp().sync()
    assert counted["history_length"] == 2
    start = jt.stats()["history_length"] - 2
    del x
    assert jt.stats()["history_length"] == start
    z = y.tanh().log()
    assert jt.stats()["history_length"] == start + 2
    del z
    assert jt.stats()["history_length"] == start


def test_history_stores_no_cheap_value_and_recomputes_it(counting):
    x = ones()
    with counting() as counted:
        loss = (x * 0.5).exp().tanh().sum().sync()
    assert counted["live_bytes"] < 4000
    inner = np.exp(0.5)
    np.testing.assert_allclose(jt.grad(loss, x).numpy(), 0.5 * inner / np.cosh(inner) ** 2, rtol=1e-5)


def test_a_product_that_history_reads_is_not_run_again(counting):
    x, w = jt.array(np.ones((8, 16), np.float32)), jt.array(np.ones((16, 8), np.float32))
    loss = (x @ w).sin().sum().sync()
    assert jt.explain(jt.grad(loss, w)).count("= matmul") == 1


def test_an_unconsumed_var_without_memory_fails_no_other_sync():
    impossible = jt.zeros((2**28, 2**26)) + 1
    assert (ones(2) * 3).numpy().tolist() == [3, 3]
    with pytest.raises(MemoryError):
        impossible.sync()
    assert impossible[5, :2].numpy().tolist() == [1, 1]


def test_an_unconsumed_var_that_would_never_end_fails_no_other_sync():
    endless = jt.ones((2**28, 2**27)).sum()
    assert (ones(2) * 3).numpy().tolist() == [3, 3]
    with pytest.raises(ValueError, match=r"the most for one kernel is 2\^52"):
        endless.sync()


def test_a_bad_index_raises_once_and_again_only_for_its_dependants():
    table = jt.array(np.arange(10, dtype=np.float32))
    picked = table[jt.array([1, 12])]
    doubled, other = picked * 2, table + 1
    with pytest.raises(IndexError, match=r"test_lifetimes.py:\d+: index 12 is out of range for an axis of size 10"):
        other.sync(True)
    assert other.numpy()[9] == 10
    for failed in (picked, doubled, doubled.sum() + other):
        with pytest.raises(IndexError, match="index 12"):
            failed.numpy()
    assert table.sum().item() == 45


def test_long_history_warns_once_with_the_line(run_python):
    done = run_python("""
        import jute as jt
        x = rate = jt.ones(2)
        for _ in range(600_000):
            x = x * rate
    """)
    assert done.stderr.count("no_grad") == 1
    assert "<string>:5" in done.stderr


def test_without_lazy_execution_each_operator_runs_at_its_call(counting):
    x = ones()
    with jt.flag_scope(lazy_execution=0), counting() as counted:
        y = x.exp() + x
    assert counted["kernels_launched"] == 2
    np.testing.assert_allclose(y.numpy(), np.e + 1, rtol=1e-6)
