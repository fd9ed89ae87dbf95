"""Assignment by subscript through a Var that basic indexing gave reaches its source, as in NumPy."""

import gc
import weakref

import numpy as np
import pytest

import jute as jt

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "program",
    [
        "x[1][2][3] = 5; x[0][1] = 2; x[0][1][0] += 1",
        "x[0][1:] = 5",
        "x[:, 0][1] = 9",
        "x[0:1][0] = 9",
        "x[..., ::-2][:, 1:][1, :, 0] = [7, 8]",
        "x[None][0, 1][None, 2] = -1",
        "x[:, 1:][[1, 0], [0, 1]] = [[1], [2]]",
        "row = x[1]; row[row > 17] = 0",
        "x[:, 2][1:] *= 3",
        "for row in x: row[0] = -1",
        "row = x[0]; row[1] = 7; row[2:] = 8; seen = row",
        "row = x[1]; x += 1; row[0] = 9",
        "top, left = x[0], x[:, 0]; top[1] = 7; left[1] = 8; top[0, 0] = 9",
        "part = x[1]; inner = part[1:]; inner[0, ::2] = 7; seen = part",
        "part = x[:, 1:]; part[:] = x[:, :2]",
    ],
)
def test_writes_reach_the_source(program):
    ours, theirs = {"x": jt.array(CUBE)}, {"x": CUBE.copy()}
    for names in ours, theirs:
        exec(program, names)
    for name in {"x", "seen"} & set(theirs):
        np.testing.assert_array_equal(ours[name].numpy(), theirs[name])


@pytest.mark.parametrize("take", ["x[[0]]", "x[0].clone()", "x[0] * 1", "x[0].assign(x[1])"])
def test_other_vars_have_values_of_their_own(take):
    x = jt.array(CUBE)
    eval(take)[0] = -1
    np.testing.assert_array_equal(x, CUBE)


def test_results_from_before_a_write_keep_their_values():
    x = jt.array(CUBE)
    doubled, row = x * 2, x[0]
    row[1:] = 0
    np.testing.assert_array_equal(doubled, CUBE * 2)


def test_a_write_that_is_refused_changes_nothing():
    x = jt.array(CUBE)
    row = x[0]
    with pytest.raises(ValueError, match="setitem"):
        row[1:] = [1, 2, 3]
    assert (x.tolist(), row.tolist()) == (CUBE.tolist(), CUBE[0].tolist())


def test_gradients_follow_the_write():
    source, value = jt.array(CUBE), jt.array([1.0, 2.0])
    x = source * 1
    x[1][:, 0][1:] = value * 3
    of_source, of_value = jt.grad(x * CUBE, [source, value])
    expected = CUBE.copy()
    expected[1, 1:, 0] = 0
    assert (of_source.tolist(), of_value.tolist()) == (expected.tolist(), [48, 60])


def test_a_row_does_not_keep_its_source_alive():
    x = jt.array(CUBE[0])
    row, source = x[0], weakref.ref(x)
    del x
    assert source() is None
    row[0] = 9
    assert row.tolist() == [9, 1, 2, 3]


def test_a_slice_of_a_slice_of_a_slice_leaves_no_chain():
    x = rest = jt.zeros(3000, dtype="int32").sync()
    for _ in range(2999):
        rest = rest[1:]
    rest[0] = 1
    gc.collect()
    assert x.numpy().nonzero()[0].tolist() == [2999]
