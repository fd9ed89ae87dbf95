"""Scans, sorts and compactions, at sizes that reach each method of their kernels."""

import numpy as np
import pytest

import jute as jt

from .support import INF, NAN, check, check_against_torch, check_gradients, launches, noise, var


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((5, 37), 1), ((3, 1), 1), ((7, 5, 3), 1), ((9, 2051), 0), ((200_003,), 0), ((2, 140_001), 1), ((30_011, 5), 0)],
)
def test_running_sums_along_rows_columns_and_long_axes(shape, dim):
    integers, floats = noise(*shape, dtype="int32"), noise(*shape, dtype="float32")
    check(var(integers).cumsum(dim), integers.cumsum(dim), "int32")
    check(var(floats).cumsum(dim), floats.astype("float64").cumsum(dim), "float32", 1e-6)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "float32", "float64"])
def test_scans_of_many_short_rows(dtype):
    for shape in [(1, 5), (15, 4), (1031, 3), (277, 9), (50, 129), (17, 256), (17, 257), (100, 7, 3), (33, 130, 15)]:
        data = noise(*shape, dtype=dtype)
        check(var(data).cummax(1)[0], np.maximum.accumulate(data, 1), dtype)
        if dtype != "bool":
            check(var(data).cumsum(1), data.astype("float64").cumsum(1), None, 1e-6)


def test_a_long_float32_sum_keeps_growing():
    assert var(np.float32([2**24] + [1] * 1000)).cumsum()[-1].item() == 2**24 + 1000


@pytest.mark.parametrize("row", [[2, 3, -1, 0.5], [0, 3, 2, 2], [2, 0, 3, 0], [2, 3, 4, 0]])
def test_the_gradient_of_a_running_product_survives_zeros(row):
    check_against_torch(jt.cumprod, lambda _, x: x.cumprod(-1), np.float64(row))


def test_higher_derivatives_of_a_running_product_survive_any_number_of_zeros():
    rows = np.float64([[2, 0, 3, 0, -1], [0, 0, 0, 2, 0], [0, 0, 2, 1, 3], [2, 3, -1, 0, 0], [2, 3, 0, 1, 2]])
    weights = var(noise(5, 5))
    check_gradients(lambda x: x.cumprod(0), rows)
    # A weighted sum does not vanish with the products, as their squares do.
    check_gradients(lambda x, w: jt.grad(x.cumprod() * w, x), rows, noise(5, 5), order=1)
    check_gradients(lambda x: jt.grad(jt.grad(x.cumprod() * weights, x) * weights, x), rows, order=1)


def test_running_extremes_keep_the_last_of_ties_and_any_nan():
    values, places = var([1.0, 3.0, 3.0, 2.0, NAN, 9.0]).cummax()
    check(values, [1, 3, 3, 3, NAN, NAN])
    check(places, [0, 1, 2, 2, 4, 4], "int32")


def test_scans_have_second_derivatives():
    check_gradients(lambda x: x.cumsum(0), noise(5, 3))
    check_gradients(lambda x: x.cumprod(0), noise(5, 3))


def stable_order(keys, descending):
    if not descending:
        return keys.argsort(-1, kind="stable")
    return keys.shape[-1] - 1 - keys[..., ::-1].argsort(-1, kind="stable")[..., ::-1]


def hard_keys(shape, dtype):
    """Many ties, and each dtype's extremes."""
    rng = np.random.default_rng(shape)
    if dtype == "bool":
        return rng.random(shape) < 0.3
    if np.dtype(dtype).kind == "f":
        values = np.array([NAN, -NAN, INF, -INF, 0.0, -0.0, *rng.standard_normal(shape[-1] // 3)], dtype)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = np.array([low, high, *rng.integers(low, high, shape[-1] // 3, dtype)], dtype)
    return rng.choice(values, shape)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
)
def test_sorts_and_selections_are_stable(dtype):
    for shape in [(3, 1), (4, 13), (2, 96), (2, 141), (2, 224), (3, 301), (1, 70_001)]:
        keys = hard_keys(shape, dtype)
        for descending in (False, True):
            order = stable_order(keys, descending)
            for count in (1, 7, shape[1] * 2 // 3, shape[1]):
                check(var(keys).topk(count, largest=descending)[1], order[:, :count], "int32")


@pytest.mark.cpu_only("it sets the number of threads")
def test_any_number_of_threads_gives_the_same_bits(run_python):
    source = """
        import hashlib
        import numpy as np
        import jute as jt

        x = jt.array(np.random.default_rng(0).standard_normal(150_000, np.float32))
        jt.set_seed(1)
        keys = (x * 99).round()
        results = [x.cumsum(), x.reshape(-1, 50).cumsum(0), keys.sort()[1], keys.topk(40_000)[1], x[x > 0]]
        results += [x.float64().reshape(-1, 5).cumsum(1), x.reshape(-1, 300).sum(0), jt.poisson(x.abs() * 50)]
        print([hashlib.sha256(result.numpy()).hexdigest() for result in results])
    """
    assert run_python(source, JUTE_NUM_THREADS="1").stdout == run_python(source, JUTE_NUM_THREADS="5").stdout


def test_a_selection_whose_every_key_beats_those_before():
    check(jt.arange(5000).topk(40)[1], np.arange(4999, 4959, -1))


def test_sorting_is_lazy_and_reads_any_axis_or_view():
    data = noise(4, 9, 5)
    before = jt.stats()["kernels_launched"]
    values, places = var(data).sort(1)
    assert jt.stats()["kernels_launched"] == before
    check(values, np.sort(data, 1))
    check(places, data.argsort(1))
    rows = var(data[0])
    assert launches(rows[1:8:2, 1:].sort(1)[1]) <= 2
    check(rows[1:8:2, 1:].sort(1)[1], data[0, 1:8:2, 1:].argsort(1))
    check_against_torch(lambda x: x.sort(0, True)[0], lambda _, x: x.sort(0, True)[0], data)


@pytest.mark.parametrize("shape", [(1,), (0, 3), (63,), (3, 5, 7), (301, 257)])
@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_compaction(shape, share):
    data = noise(*shape, dtype="float32")
    mask = np.random.default_rng(0).random(shape) < share
    check(var(mask).nonzero(), np.argwhere(mask), "int32")
    check(var(data)[var(mask)], data[mask])
