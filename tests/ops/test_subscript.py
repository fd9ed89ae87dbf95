import itertools

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import NAN, check, check_gradients, counting, gradient, launches, noise, same, var

CUBE = noise(4, 5, 19)
ROWS, COLUMNS = np.int32([[3], [-4], [3]]), np.int32([1, -1])

# Those that NumPy and Jittor read alike.
KEYS = {
    "integer": np.s_[-2],
    "element": np.s_[1, 2, 3],
    "slices": np.s_[1:3, ::2, 17:2:-3],
    "new axes": np.s_[None, ..., None, 4],
    "nothing": np.s_[:, 3:3],
    "array": np.s_[:, COLUMNS],
    "two arrays": np.s_[ROWS, COLUMNS, 2:],
    "integer and array": np.s_[1, COLUMNS],
    "mask": np.s_[CUBE[..., 0] > 0],
    "inner mask": np.s_[..., CUBE[0, 0] > 0],
    "whole mask": np.s_[CUBE > 0.5],
    "empty array": np.s_[np.int32([])],
}


@pytest.mark.parametrize("name", KEYS)
def test_reading_and_writing(name):
    key = KEYS[name]
    same(var(CUBE)[key], CUBE[key])
    for value in (2.5, noise(*np.atleast_1d(CUBE[key]).shape, seed=1)):
        x, expected = var(CUBE), CUBE.copy()
        x[key] = var(value) if isinstance(value, np.ndarray) else value
        expected[key] = np.reshape(value, CUBE[key].shape) if isinstance(value, np.ndarray) else value
        same(x, expected)


@pytest.mark.parametrize("name", ["integer", "slices", "two arrays", "mask"])
def test_gradients(name):
    key = KEYS[name]
    check_gradients(lambda x: x[key], CUBE, order=1)
    check_gradients(lambda x, value: x.setitem(key, value), CUBE, noise(CUBE[key].shape[-1]))


def test_slices_follow_python():
    data = list(range(4))
    x = var(data)
    ends = [None, -9, -2, 0, 1, 3, 9]
    for key in itertools.starmap(slice, itertools.product(ends, ends, [1, 2, -1, -3, 2**62])):
        assert x[key].numpy().tolist() == data[key]


def test_the_axes_of_index_arrays_stand_where_the_first_stood():
    data, i = noise(2, 3, 4, 5), np.int32([0, 2, 1, 1, -1, 0])
    same(var(data)[:, var(i), :, var(i)], data[:, i, :, i].transpose(1, 0, 2))
    same(var(data)[0, :, var(i)], data[0][:, i])
    same(var(data)[var(i)[0]], data[:1])
    same(var(data)[var([1.0])], data[1:])


@pytest.mark.parametrize("op", ["add", "subtract", "multiply", "maximum"])
def test_combining_takes_every_duplicate(op):
    places, values, expected = np.int32([2, 0, 2]), noise(3, 19, seed=1), CUBE[0].copy()
    getattr(np, op).at(expected, places, values)
    check(var(CUBE[0]).setitem(var(places), var(values), op), expected)
    check_gradients(lambda x, value: x.setitem(var(places), value, op), CUBE[0], values, order=1)


def test_other_binary_operators_update_in_place():
    check(var([8.0, 6.0, 4.0]).setitem(slice(1, 3), 2, "divide"), [8, 3, 2])
    check(var([5, 5, 0]).setitem(slice(1, 3), var([1, 1]), "logical_and"), [5, 1, 0])


def test_a_written_value_takes_the_dtype_of_x():
    x = var([1, 2])
    x[x > 1] = 0.5
    check(x, [1, 0], "int32")
    x[0] = var([[7.9]])
    check(x, [7, 0], "int32")


def test_a_mask_with_one_value_does_not_wait():
    x = var(CUBE)
    before = jt.stats()["kernels_launched"]
    x[x < 0] = 0
    assert jt.stats()["kernels_launched"] == before
    same(x, np.maximum(CUBE, 0))


def test_other_places_reuse_the_plan():
    x = var(CUBE)
    check(x[0, 0:2] * 2, CUBE[0, 0:2] * 2)
    before = jt.stats()["plans_built"]
    for place in range(4):
        check(x[place, place : place + 2] * 2, CUBE[place, place : place + 2] * 2)
    assert jt.stats()["plans_built"] == before


@pytest.mark.parametrize("size", [1, 4])
def test_an_index_array_out_of_range_raises_at_the_next_wait(size):
    picked = var(counting(size))[var([0, 5])]
    with pytest.raises(IndexError, match=r"getitem.*5"):
        picked.numpy()


@pytest.mark.parametrize(
    "pick", [lambda i: jt.ones(4)[i], lambda i: jt.zeros(4, 3)[i], lambda i: jt.rand(3).broadcast([4, 3])[i]]
)
def test_an_index_is_checked_even_where_every_choice_gives_the_same(pick):
    assert pick(jt.array([3, -4])).numpy().shape[0] == 2
    with pytest.raises(IndexError, match="9"):
        pick(jt.array([0, 9])).numpy()


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (np.s_[0, -4], IndexError, r"index -4 is out of range for axis 1 of shape \[2, 3\]"),
        (np.s_[0, 0, 0], IndexError, "3 indices are too many"),
        (np.s_[..., ...], IndexError, "only one '...'"),
        (np.s_[::0], ValueError, "step"),
        (np.s_[[0, 1], [0, 1, 2]], IndexError, r"shapes \[2\] and \[3\] do not broadcast"),
        (np.s_[np.ones(3, bool)], IndexError, r"a mask of shape \[3\]"),
    ],
)
def test_errors(key, error, message):
    x = jt.zeros(2, 3)
    with pytest.raises(error, match=message):
        x[key]
    with pytest.raises(error, match=message):
        x[key] = 1


def test_a_value_must_fit():
    with pytest.raises(ValueError, match=r"setitem: a value of shape \[2\] .* \[3\]"):
        jt.zeros(2, 3)[0] = jt.zeros(2)


def test_gather_and_scatter():
    data, index, source = noise(3, 5), np.int32([[4, 0, 0], [1, -1, 2]]), noise(3, 4, seed=1)
    same(var(data).gather(1, var(index)), np.take_along_axis(data[:2], index, 1))
    assigned, added = data.copy(), data.copy()
    assigned[[[0], [1]], index] = source[:2, :3]
    np.add.at(added, ([[0], [1]], index), source[:2, :3])
    same(var(data).scatter(1, var(index), var(source)), assigned)
    check(var(data).scatter(-1, var(index), var(source), "add"), added)
    check_gradients(lambda x, y: x.scatter(1, var(index), y).gather(1, var(index)), data, source, order=1)
    with pytest.raises(ValueError, match=r"gather: an index of shape \[2, 3\]"):
        var(data[:1]).gather(1, var(index))


def test_index_select_and_its_kin():
    same(var(CUBE).index_select(1, var([0, 1])), CUBE[:, :2])
    same(nn.embedding(var(ROWS, "int64"), var(CUBE[:, 0])), CUBE[:, 0][ROWS])
    check(jt.zeros(3).index_add(0, var([0, 0]), var([1.0, 2.0])), [3, 0, 0])
    check(gradient(lambda table: nn.embedding(var([1, 1, 0]), table), counting(3, 2)), [[1, 1], [2, 2], [0, 0]])


def test_gather_scale_and_scatter_take_two_kernels_at_most():
    features, weight = noise(50, 32), noise(200, 1)
    source, target = (np.random.default_rng(seed).integers(0, 50, 200, "int32") for seed in (0, 1))
    messages = var(features)[var(source)] * var(weight)
    totals = messages.reindex_reduce("add", [50, 32], ["@e0(i0)", "i1"], extras=[var(target)])
    assert launches(totals) <= 2
    expected = np.zeros((50, 32))
    np.add.at(expected, target, features[source] * weight)
    check(totals, expected)


def test_nonzero_and_where():
    data = noise(3, 1, 7, dtype="int32") // 5
    check(var(data).nonzero(), np.argwhere(data), "int32")
    for got, expected in zip(jt.where(var(data)), np.nonzero(data), strict=True):
        check(got, expected, "int32")
    check(jt.zeros(2, 2).nonzero(), np.zeros((0, 2)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64"])
def test_sorting_is_stable(dtype):
    data = noise(3, 40, 2, dtype=dtype)
    values, indices = var(data).sort(1)
    same(values, np.sort(data, 1))
    check(indices, data.argsort(1, kind="stable"), "int32")


def test_topk():
    x = var([1.0, NAN, 5.0, -2.0, 5.0])
    check(x.topk(3)[1], [1, 2, 4])
    check(x.topk(9, largest=False)[0], [-2, 1, 5, 5, NAN])
    check(x.topk(0)[0], np.zeros(0))
    check_gradients(lambda x: x.topk(2, 0)[0], noise(5, 3), order=1)
