"""Var as a Python object: operators, handles, subscripts and conversions."""

import copy
import gc
import operator
import pickle
import weakref

import numpy as np
import pytest

import jute as jt

A = np.float32([[1.5, -2, 3], [4, 0.5, -6]])
M = np.int32([[7, 2, 12], [5, 9, 3]])


def same(var, expected):
    assert isinstance(var, jt.Var)
    np.testing.assert_allclose(var.numpy(), np.atleast_1d(expected), rtol=1e-6)
    assert var.shape == np.atleast_1d(expected).shape


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "lt",
        "le",
        "eq",
        "ne",
    ],
)
def test_operators_take_any_operand_on_either_side(name):
    op, other = getattr(operator, name), M[::-1] % 4 + 1
    results = [op(jt.array(M), kind(other)) for kind in (jt.array, np.array, np.ndarray.tolist)]
    results += [op(kind(M), jt.array(other)) for kind in (np.array, np.ndarray.tolist)]
    for result in results:
        same(result, op(M, other))
    for number in (3, np.int64(3)):
        same(op(jt.array(M), number), op(M, 3))
        same(op(number, jt.array(M)), op(3, M))


def test_unary_operators_and_matmul():
    x = jt.array(A)
    for result, expected in ((-x, -A), (+x, A), (abs(x), abs(A)), (~jt.array(M), ~M), (A @ x.T, A @ A.T)):
        same(result, expected)


def test_other_objects_are_not_operands():
    x = jt.array(A)
    assert (x == None, x != "a", {x: 1}[x]) == (False, True, 1)  # noqa: E711
    with pytest.raises(TypeError, match=r"\+"):
        x + "a"
    with pytest.raises(TypeError, match="matmul"):
        x @ 2


def test_in_place_forms_repoint_every_reference():
    x = jt.array(M).name("x")
    other, earlier = x, x * 1
    x += 0.5
    assert x.mul_(2) is jt.abs_(x=x) is other
    assert (x.name(), x.dtype) == ("x", "float32")
    same(other, 2 * M + 1)
    same(earlier, M)


def test_assigning_keeps_history_and_the_stop():
    x, y = jt.array(A), jt.array(A)
    x.assign(y * 3)
    same(jt.grad(x, y), np.full_like(A, 3))
    stopped = jt.array(A).stop_grad()
    assert stopped.update(y).is_stop_grad()
    assert y.requires_grad
    with jt.no_grad():
        x -= 1
    assert x.is_stop_grad()


@pytest.mark.parametrize(
    "unchanged",
    [
        lambda x: x.float32(),
        lambda x: jt.float32(x),
        lambda x: x.reshape(2, 3),
        lambda x: x[...],
        lambda x: x.broadcast([2, 3]),
        lambda x: x.clone(),
        lambda x: jt.array(x),
        lambda x: jt.concat([x]),
        lambda x: x.split(2)[0],
        lambda x: jt.nn.dropout(x),
    ],
)
def test_a_gradient_flag_belongs_to_one_handle(unchanged):
    x = jt.array(A)
    same(jt.grad(unchanged(x), x), np.ones_like(A))
    unchanged(x).stop_grad()
    assert x.requires_grad


def test_subscripts_of_every_kind():
    a = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    x = jt.array(a)
    keys = np.s_[1, np.int64(-1), None, (..., 2), (0, slice(None, None, -1)), [1, 0], np.array([1]), a > 20, : 10**30]
    for key in keys:
        same(x[key], a[key])
    same(x[jt.array(1)], a[[1]])
    same(x[: jt.array(1)], a[:1])
    for key in ("a", 0.5, True, {}):
        with pytest.raises(TypeError, match="getitem"):
            x[key]
    with pytest.raises(IndexError):
        x[2]


def test_an_array_is_assigned_without_narrowing():
    x = jt.zeros(2, dtype="float64")
    x[:] = np.float64([0.1, 1e300])
    assert x.tolist() == [0.1, 1e300]


def test_a_write_to_a_cache_takes_no_second_copy(run_python):
    source = """
        import jute as jt

        cache = jt.rand(1, 8, 2000, 64).stop_grad().sync()
        for place in range(5):
            cache[:, :, place] = jt.full((1, 8, 64), place)
            assert (cache[0, 0, place].mean() + cache[0, 0, 0, 0]).item() == place
            cache.sync()
        assert jt.stats()["peak_bytes"] < 1.1 * cache.nbytes
    """
    run_python(source)


def test_conversions_to_python():
    x = jt.array(A)
    assert (len(x), x.tolist(), [row.tolist() for row in x]) == (2, A.tolist(), A.tolist())
    assert [item.shape for item in x[0]] == [[1]] * 3
    one = jt.array([[2.75]])
    assert (one.item(), float(one), int(one), bool(one), f"{one:.1f}") == (2.75, 2.75, 2, True, "2.8")
    assert (jt.uint8([200]).item(), jt.array(True).item(), "abc"[jt.array(1)]) == (200, True, "b")
    assert repr(jt.array([1.0, 2.0])) == f"{jt.array([1.0, 2.0])}" == "jt.Var([1. 2.], dtype=float32)"
    with pytest.raises(ValueError, match=r"item.*\[2, 3\]"):
        x.item()
    with pytest.raises(TypeError, match="float32"):
        range(one)


def test_attributes_may_form_cycles():
    x = jt.array(A)
    x.itself, watcher = x, weakref.ref(x)
    del x
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_a_copy_is_a_new_leaf_with_the_same_dtype_and_attributes(duplicate, dtype):
    x = jt.array(A, dtype).stop_grad()
    x.note = [1]
    twin = duplicate(x)
    assert (twin.dtype, twin.note, twin.requires_grad) == (dtype, [1], True)
    twin.assign(jt.zeros(1))
    same(x, A)


def test_nanovector():
    shape = jt.zeros(2, 3, 4).shape
    assert (str(shape), shape[-1], len(shape), shape.numel(), shape.index(3)) == ("[2,3,4,]", 4, 3, 24, 1)
    assert shape == (2, 3, 4) and shape == [2, 3, 4] and shape != [2, 3] and shape != "a"
    for made, expected in ((shape[1:], [3, 4]), ([1] + shape[:1], [1, 2]), (shape[::-2] + (5,), [4, 2, 5])):  # noqa: RUF005
        assert isinstance(made, jt.NanoVector) and made == expected
    assert {(2, 3, 4): 1}[shape] == 1
    assert np.zeros(shape).shape == pickle.loads(pickle.dumps(shape)) == shape
    with pytest.raises(IndexError):
        shape[3]


def test_dtypes_equal_their_spellings_and_cast():
    dtype = jt.array(A).dtype
    for spelling in ("float32", "float", jt.float32, jt.float, np.float32, np.dtype("float32"), float):
        assert dtype == spelling and jt.array(M).cast(spelling).dtype is dtype
    assert dtype != "int32" and dtype != object()
    assert (str(dtype), dtype.is_float(), dtype.dsize(), jt.bool.is_int()) == ("float32", True, 4, True)
    assert np.zeros(1, dtype).dtype == np.float32
    assert jt.array(A).long().dtype == "int32"
    assert jt.float64(np.array([0.1])).item() == jt.float64([0.1]).item() == 0.1


def test_sizes_and_axes_have_several_spellings():
    assert jt.ones(2, 3).shape == jt.ones((2, 3)).shape == jt.ones(np.int64(2), jt.array(3)).shape == [2, 3]
    assert jt.ones((2,), "int32").dtype == jt.ones((2,), jt.int32).dtype == jt.ones(2, dtype=int).dtype == "int32"
    x = jt.zeros(2, 3, 4)
    assert x.sum(0, 1).shape == x.sum(dims=[0], keepdim=True).shape == jt.sum(x=x, dim=(0,), keepdims=True).shape
    assert [x.permute(*axes).shape for axes in ((), (0, 1), (1, 2, 0), ([1, 2, 0],))] == [
        *([4, 3, 2], [3, 2, 4], [3, 4, 2], [3, 4, 2])
    ]


def test_searches_order_their_results_as_jittor_does():
    x = jt.array([2.0, 7.0, 5.0])
    assert [part.tolist() for part in x.argmax(0)] == [[1], [7.0]]
    assert [part.tolist() for part in x.argsort()] == [[0, 2, 1], [2.0, 5.0, 7.0]]
    assert [part.tolist() for part in x.topk(2)] == [[7.0, 5.0], [1, 2]]
