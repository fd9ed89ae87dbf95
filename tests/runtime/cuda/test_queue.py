"""Work that is queued and not waited for: replays as graphs, faults that arrive late, host functions, threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.usefixtures("gpu")

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


def rows(*places):
    return jt.array(TABLE)[jt.array(places)]


def test_a_recurring_plan_replays_as_a_graph_with_new_addresses_and_scalars(counting):
    def step(x, offset, table):
        for _ in range(3):
            x = x * 0.5 + x.mean() + offset
            x = x - x.max() * 0.25
        return x[:3] + table[offset % 4]

    inputs = np.random.default_rng(0).standard_normal((10, 40_000), np.float32)
    table = jt.array(TABLE)
    with counting() as counted:
        results = [step(jt.array(x), offset, table).sync() for offset, x in enumerate(inputs)]
    assert (counted["plans_reused"] >= 9, counted["graphs_launched"]) == (True, 8)
    jt.gc()  # A graph that is dropped must still run.
    expected = [step(x.astype(np.float64), offset, TABLE) for offset, x in enumerate(inputs)]
    np.testing.assert_allclose(jt.fetch_sync(results), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.shim_only
def test_a_sync_does_not_wait_to_learn_of_a_bad_index():
    jt.sync_all(True)
    table, places = jt.array(TABLE), jt.array([0, 9])
    picked = table[places].sync()
    with pytest.raises(IndexError, match=r"test_queue.py:\d+: index 9 is out of range for an axis of size 4"):
        picked.sync(True)


def queue(*results):
    """A real GPU may be quick enough for any sync to find the fault."""
    try:
        jt.sync(results)
    except IndexError:
        return 1
    return 0


def test_a_bad_index_fails_its_dependants_in_later_programs_and_nothing_else():
    table, good, bad = (jt.array(data) for data in (TABLE, [1, 2], [0, 9]))
    sound, failed = table[good], table[bad]
    raised = queue(sound, failed)
    later_sound, later_failed = sound * 2, (failed * 2).reshape(-1)
    raised += queue(later_sound, later_failed)
    if not raised:
        with pytest.raises(IndexError, match="index 9"):
            jt.sync_all(True)

    jt.sync_all(True)  # It is raised once.
    assert later_sound.tolist() == (TABLE[1:3] * 2).tolist() and sound.tolist() == TABLE[1:3].tolist()
    for dependant in (failed, later_failed, later_failed + 1):
        with pytest.raises(IndexError, match="index 9"):
            dependant.numpy()


@pytest.mark.parametrize("leave", ["data", "dlpack", "cpu", "host function"])
def test_a_failed_value_never_leaves_the_device(leave):
    failed, calls = rows(0, -5), []
    queue(failed)
    with pytest.raises(IndexError, match="index -5"):
        if leave == "data":
            print(failed.data)
        elif leave == "dlpack":
            failed.__dlpack__()
        elif leave == "cpu":
            with jt.flag_scope(use_cuda=0):
                (failed * 2).sync()
        else:
            jt.numpy_code([1], "float32", [failed], lambda np, data: calls.append(data)).sync()
    assert not calls and rows(3, 0).tolist() == TABLE[[3, 0]].tolist()


def test_an_eager_operator_raises_at_its_call():
    with jt.flag_scope(lazy_execution=0), pytest.raises(IndexError, match="index 4"):
        rows(0, 4)


def test_a_long_loop_of_checked_indices_needs_no_wait():
    total = jt.zeros(2, 3)
    for step in range(1500):
        total = (total + rows(step % 4, 0)).stop_grad().sync()
    np.testing.assert_array_equal(total.numpy(), [375 * TABLE.sum(0), 1500 * TABLE[0]])


def test_a_host_function_runs_between_kernels():
    def square(np, data):
        np.square(data["inputs"][0], out=data["outputs"][0])

    doubled = jt.array(TABLE) * 2
    result = jt.numpy_code(doubled.shape, doubled.dtype, [doubled], square) + doubled
    np.testing.assert_array_equal(result.numpy(), 4 * TABLE**2 + 2 * TABLE)


def test_any_thread_may_use_the_device():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda scale: (jt.array(TABLE) * scale).numpy(), range(40)))
    np.testing.assert_array_equal(results, [TABLE * scale for scale in range(40)])


def test_training_follows_the_cpu(matches_cpu):
    def train():
        model = jt.nn.Sequential(jt.nn.Linear(8, 16), jt.nn.ReLU(), jt.nn.Dropout(0.25), jt.nn.Linear(16, 3))
        optimizer = jt.optim.Adam(model.parameters(), lr=0.01)
        for _ in range(6):
            optimizer.step(loss := jt.nn.cross_entropy_loss(model(jt.randn(12, 8)), jt.randint(0, 3, [12])))
        return [loss, *model.parameters()]

    matches_cpu(train, rtol=1e-3, atol=1e-4)
