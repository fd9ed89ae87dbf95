"""Very large graphs run, and leave nothing behind. tools/benchmark/growth.py times them."""

import gc

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.too_large_for_shim


@pytest.fixture
def x():
    """A Var. When the test is over, it must be all that is left of the test's graph."""
    var = jt.array(np.ones(4, np.float32))
    gc.collect()
    jt.sync_all()
    before = jt.stats()
    yield var
    assert jt.stats()["held_nodes"] == before["held_nodes"]
    # A long history makes the bound free the old history of other tests' Vars too, so these may have fallen.
    for counter in "live_nodes", "live_bytes", "history_length":
        assert jt.stats()[counter] <= before[counter], counter


@pytest.mark.filterwarnings("ignore:.*the history of")
def test_a_chain_of_a_million_operators(x):
    y, nodes = x, jt.stats()["live_nodes"]
    for _ in range(1_000_000):
        y = y + x
    assert jt.stats()["history_length"] >= 1_000_000
    assert jt.stats()["live_nodes"] - nodes < 50_000
    assert y.tolist() == [1_000_001] * 4


def test_a_hundred_thousand_held_vars(x):
    held = [x * scale for scale in range(100_000)]
    jt.sync(held)
    assert jt.stats()["held_nodes"] > 100_000
    assert [var.data[3] for var in held[::7]] == list(range(0, 100_000, 7))


def test_every_link_of_a_long_chain_is_read_after_the_last(x, counting):
    links = [x + 1]
    for _ in range(99_999):
        links.append(links[-1] + x)
    with counting() as counted:
        jt.sync(links[::-1])
    assert counted["plans_built"] + counted["plans_reused"] > 1
    assert [var.data[3] for var in links[::7]] == list(range(2, 100_002, 7))


def test_the_gradient_of_a_long_chain(x):
    y = x
    for _ in range(100_000):
        y = y + x
    assert jt.grad(y, x).tolist() == [100_001] * 4


@pytest.mark.parametrize("pick", ["x[k]", "x[k : k + 8]", "x[jt.array(np.arange(k, k + 8))]"])
def test_the_gradient_of_many_picks_takes_the_memory_of_a_few_copies(run_python, pick):
    run_python(f"""
        import numpy as np, jute as jt
        x = jt.array(np.ones((20000, 64), np.float32)).sync()
        picks = [{pick} for k in range(60)]
        gradient = jt.grad(sum(part.sqr().sum() for part in picks), x).sync()
        assert jt.stats()["peak_bytes"] < 4 * x.nbytes
        assert gradient.sum().item() == 2 * sum(part.numel() for part in picks)
    """)


def test_ten_times_the_rows_move_ten_times_the_bytes():
    def bytes_moved(rows):
        x = jt.array(np.ones((rows, 2048), np.float32)).sync()
        with jt.profile_scope() as report:
            gradient = jt.grad(sum(x[row].sqr().sum() for row in range(rows)), x).sync()
        assert (gradient == 2).all().item()
        kernels = [dict(zip(report[0], row, strict=True)) for row in report[1:]]
        # The time cancels: the profile has the bytes as a rate.
        return sum(float(kernel["InOut"]) * float(kernel["TotalTime"]) for kernel in kernels)

    assert bytes_moved(1000) < 12 * bytes_moved(100)


@pytest.mark.parametrize("layer", ["GRU(8, 12)", "LSTM(8, 12)", "RNN(8, 12, bidirectional=True)"])
def test_a_recurrence_trains_on_new_lengths_with_the_kernels_of_old_ones(run_python, layer):
    run_python(f"""
        import numpy as np, jute as jt
        layer = jt.nn.{layer}
        optimizer = jt.nn.SGD(layer.parameters(), lr=0.01)
        def kernels_after(lengths):
            for length in lengths:
                optimizer.step(layer(jt.array(np.ones((length, 6, 8), np.float32)))[0].sqr().mean())
            return jt.stats()["kernels_compiled"] + jt.stats()["cache_hits"]
        assert kernels_after([6, 7, 12]) == kernels_after([8, 9, 10, 21])
    """)
