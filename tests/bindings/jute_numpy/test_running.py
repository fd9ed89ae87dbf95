"""What runs when: fusion, eager loops, fallbacks, and arrays that cross to other libraries."""

import copy
import importlib
import math
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import torch
from scipy import sparse

import jute as jt
import jute.numpy as np


def noise(*shape):
    return numpy.random.default_rng(shape).random(shape)


def test_numpys_own_functions_stay_lazy_and_fuse(counting):
    x = np.asarray(noise(40, 50))
    with counting() as recorded:
        total = numpy.sum(numpy.exp(x[1:].T) * 2 + 1, axis=1)
    with counting() as ran:
        pending = numpy.tanh(x * 3).max(1)
        pending.tolist()
    assert (recorded["kernels_launched"], ran["kernels_launched"], recorded["numpy_fallbacks"]) == (0, 1, 0)
    numpy.testing.assert_allclose(total, (numpy.exp(noise(40, 50)[1:].T) * 2 + 1).sum(1))


def test_a_write_of_a_stencil_takes_one_kernel_and_no_memory(counting):
    a, b = np.array(noise(20_000)), np.array(noise(20_000))
    with counting() as counted:
        for _ in range(3):
            b[1:-1] = a[:-2] + a[2:]
            a[1:-1] -= b[:-2] - b[2:]
        a.tolist()
    assert (counted["kernels_launched"], counted["live_bytes"]) == (6, 0)


def test_a_time_loop_that_never_syncs_holds_constant_memory_and_replays(counting):
    u, expected = np.array(noise(100, 100)), noise(100, 100)
    with counting() as counted:
        for grid in u, expected:
            for _ in range(3000):
                grid[1:-1, 1:-1] = 0.25 * (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2])
        numpy.testing.assert_allclose(u, expected)
    assert counted["live_bytes"] <= u.nbytes and counted["history_length"] == 0 and counted["plans_built"] <= 3


def test_a_masked_update_does_not_sync(counting):
    x, y = np.array(noise(300)), np.array(noise(300) * 2)
    with counting() as counted:
        large = x > 0.5
        x[large] = np.log(x[large] - 0.5) + y[large]
        x[~large] += 1
    assert counted["kernels_launched"] == 0
    start = noise(300)
    numpy.testing.assert_allclose(x, numpy.where(start > 0.5, numpy.log(abs(start - 0.5)) + 2 * start, start + 1))


def test_equal_masks_count_as_one_and_a_masked_mean_does_not_sync(counting):
    x = np.array(noise(300))
    with counting() as counted:
        x[x > 0.5] = x[x > 0.5] ** 2
        mean = x[x > 0.4].mean()
    assert counted["kernels_launched"] == 0
    expected = numpy.where(noise(300) > 0.5, noise(300) ** 2, noise(300))
    assert float(mean) == pytest.approx(expected[expected > 0.4].mean())


def test_masks_that_only_look_alike_stay_apart():
    x = np.array([1.0, 2.0, 3.0, 4.0])
    x[x > 2.5] = x[x < 2.5] + x[x > 2.5]
    with pytest.raises(ValueError):
        x[x > 0] = x[x > 1]
    assert x.tolist() == [1, 2, 4, 6]


@pytest.mark.parametrize(
    "step",
    [
        lambda np, x, matrix: x * 0.5 + np.cos(x),
        lambda np, x, matrix: matrix @ x / np.linalg.norm(x),
        lambda np, x, matrix: np.array([x[k - 1] * 0.99 for k in range(100)]),
    ],
)
def test_a_long_loop_over_small_arrays_stops_recording(counting, step):
    def iterate(np):
        x, matrix = np.array(noise(100)), np.array(noise(100, 100))
        for _ in range(300):
            x = step(np, x, matrix)
        return x

    with counting() as counted:
        numpy.testing.assert_allclose(iterate(np), iterate(numpy))
    assert counted["ops_recorded"] < 200


def test_products_of_ever_smaller_parts_of_a_matrix_stop_recording(counting):
    x = np.array(noise(200, 150))
    with counting() as counted:
        totals = [float((x[:, k] @ x[:, k:])[0]) for k in range(150)]
    assert counted["ops_recorded"] < 100
    numpy.testing.assert_allclose(totals, (noise(200, 150) ** 2).sum(0))


def test_swapping_two_rows_keeps_a_large_array_eager(counting):
    def shuffle(x):
        for k in range(199):
            p = k + x[k:, k].argmax()
            x[[k, p]] = x[[p, k]]
            x[k, k:] /= x[k, k]
        return x

    with counting() as counted:
        numpy.testing.assert_allclose(shuffle(np.array(noise(200, 200))), shuffle(noise(200, 200)))
    assert counted["ops_recorded"] < 100


def test_a_loop_over_rows_of_numpys_own_array_records_nothing(counting):
    x = noise(30, 40)
    with counting() as counted:
        lengths = [float(np.sqrt(np.dot(row, np.abs(row)))) for row in x]
    assert counted["ops_recorded"] == 0
    numpy.testing.assert_allclose(lengths, numpy.linalg.norm(x, axis=1))


def test_small_eager_arrays_that_broadcast_to_a_large_one_fuse(counting):
    x = np.array(noise(500))
    for k in range(20):
        x[k] = x[k]
    with counting() as counted:
        total = float(abs(x[:, None] - x).sum())
    assert counted["ops_recorded"] >= 3
    assert total == pytest.approx(abs(noise(500)[:, None] - noise(500)).sum())


def test_a_loop_over_elements_stops_recording_and_whole_arrays_fuse_again(counting):
    def eliminate(a):
        for i in range(1, len(a)):
            for j in range(i):
                a[i, j] -= a[i, :j] @ a[j, :j] / 100
        return a

    x = np.array(noise(100, 100))
    with counting() as looped:
        eliminate(x)
    with counting() as whole:
        result = (x * 2 + 1).tolist()
    assert looped["ops_recorded"] < 100 and whole["kernels_launched"] == 1
    numpy.testing.assert_allclose(result, eliminate(noise(100, 100)) * 2 + 1)


def test_a_fallback_is_counted_and_the_profile_names_it(counting):
    with counting() as counted, jt.profile_scope(log_silent=1) as report:
        median = np.median(np.array(noise(9)) * 2)
    assert counted["numpy_fallbacks"] == 1 and median == numpy.median(noise(9)) * 2
    (event,) = (event for event in report.events if event.name == "numpy.median")
    assert "test_running.py:" in event.site and "numpy.median" in str(report)


def test_work_fuses_across_the_two_front_ends(counting):
    x = np.array(noise(30, 20))
    with counting() as counted:
        var = jt.array(x * 2).exp()
        back = np.asarray(var) + var
        assert counted == {} and (var.dtype, type(back)) == ("float64", np.ndarray)
        del var
        values = back.tolist()
    assert counted["kernels_launched"] == 1
    numpy.testing.assert_allclose(values, 2 * numpy.exp(2 * noise(30, 20)))


def test_a_var_keeps_the_value_that_it_was_made_from():
    x = np.array(noise(4))
    shared, var = numpy.asarray(x), jt.array(x)
    x[0] = shared[1] = 9
    assert var.tolist() == noise(4).tolist() and x.tolist()[:2] == shared.tolist()[:2] == [9, 9]


def test_memory_is_shared_only_on_request():
    given = noise(4)
    copied, shared = np.asarray(given), np.asarray(given, copy=False)
    doubled = shared * 2
    given[0], shared[1:] = 7, 8
    assert given.tolist() == shared.tolist() == [7, 8, 8, 8]
    assert (copied * 2).tolist() == doubled.tolist() == (noise(4) * 2).tolist()


def test_dlpack_shares_both_ways():
    x, tensor = np.zeros((2, 3)), torch.zeros(3)
    torch.from_dlpack(x[1])[0] = 5
    np.from_dlpack(tensor)[1:] += 2
    assert (x.tolist(), tensor.tolist()) == ([[0, 0, 0], [5, 0, 0]], [0, 2, 2])


def test_other_kinds_of_arrays_keep_their_meaning():
    x, hidden = np.array([1.0, 2.0]), numpy.ma.array([1.0, 2.0], mask=[False, True])
    assert np.sum(hidden) == 1 and (x + hidden).tolist() == np.add(x, hidden).tolist() == [2.0, None]
    assert np.asanyarray(hidden).sum() == np.array(hidden, subok=True).sum() == 1
    assert np.array([x.sum(), None]).tolist() == [3, None]
    assert (x @ sparse.eye_array(2)).tolist() == [1, 2]
    assert np.array(["a", "b"]).tolist() == ["a", "b"] and x.astype(str).tolist() == ["1.0", "2.0"]


def test_scalars_act_as_numbers():
    half, three = np.array([0.25, 0.25]).sum(), np.arange(3).sum()
    assert (f"{half:.2f}", str(three), round(half + 0.1), "abcd"[three], {0.5: "x"}[half]) == ("0.50", "3", 1, "d", "x")
    assert list(range(three)) == [0, 1, 2] and repr(np.ones(2)) == "array([1., 1.])"
    assert (math.trunc(half), half.is_integer(), half.as_integer_ratio(), three.bit_count()) == (0, False, (1, 2), 2)


def test_an_array_can_be_weakly_referenced():
    x = np.ones(2)
    reference = weakref.ref(x)
    assert reference() is x
    del x
    assert reference() is None


@pytest.mark.parametrize("name", ["lib.stride_tricks", "testing", "ma", "polynomial.legendre", "typing"])
def test_numpys_other_modules_can_be_imported(name):
    assert importlib.import_module(f"jute.numpy.{name}") is importlib.import_module(f"numpy.{name}")


def test_arrays_are_copied_and_pickled():
    x = np.array(noise(3, 4))[1:].T
    for duplicate in copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)):
        duplicate[...] += 1
        numpy.testing.assert_array_equal(duplicate, noise(3, 4)[1:].T + 1)
    assert np.isscalar(pickle.loads(pickle.dumps(x.sum())))


def test_threads_may_write_to_their_own_rows_of_one_array():
    grid = np.zeros((4, 9000))

    def fill(row):
        for step in range(30):
            grid[row] += 1
            for column in range(20):
                grid[row, column] += step

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    assert grid[:, 19:21].tolist() == [[30 + sum(range(30)), 30]] * 4


def test_an_index_that_only_a_kernel_knows_raises_when_it_is_read():
    picked = np.arange(3.0)[np.arange(2) * 5]
    with pytest.raises(IndexError, match=r"test_running\.py"):
        picked.tolist()


@pytest.mark.usefixtures("gpu")
def test_arrays_run_on_the_gpu():
    def relax(np):
        u = np.arange(600.0).reshape(20, 30)
        u[1:-1] = 0.5 * (u[2:] + np.sin(u[:-2]))
        for i in range(20):
            u[i, i] = i
        return np.linalg.norm(u.T[::2], axis=1)

    numpy.testing.assert_allclose(relax(np), relax(numpy))
