import numpy as np
import pytest

import jute as jt

from .support import DTYPES, INF, NAN, check, check_gradients, gradient, noise, same, var

CUBE = noise(5, 7, 19)


def logsumexp(x, axis=None, keepdims=False):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


REFERENCES = {
    **{name: getattr(np, name) for name in ("sum", "mean", "max", "min", "prod", "var")},
    "std": lambda x, axis=None, keepdims=False: x.std(axis, ddof=1, keepdims=keepdims),
    "logsumexp": logsumexp,
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("dims", "keepdims"), [(None, False), ((0, 2), True)])
def test_values(name, dims, keepdims):
    check(getattr(var(CUBE), name)(dims, keepdims=keepdims), REFERENCES[name](CUBE, dims, keepdims=keepdims))


@pytest.mark.parametrize("name", REFERENCES)
def test_gradients(name):
    check_gradients(lambda x: getattr(x, name)(1), noise(3, 5, 2))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    data = noise(3, 37, dtype=dtype)
    x, narrow = var(data), data.dtype.kind != "f" and data.itemsize < 4
    check(x.sum(1), data.astype("float64").sum(1), "int32" if narrow else dtype)
    check(x.max(1), data.max(1))
    check(x.argmin(1)[0], data.argmin(1), "int32")


def test_narrow_integers_do_not_wrap():
    check(var([200, 100], "uint8").sum(), 300, "int32")
    check(var([200, 100], "uint8").prod(), 20000, "int32")
    check(var([True, True, False]).mean(), 2 / 3, "float32")
    check(var([True, True]).cumsum(), [1, 2], "int32")
    check(var(np.ones(6000, "float16")).sum(), 6000, "float16")


def test_any_and_all():
    data = np.float32([[0, 0.5, 0], [0, 0, 0], [1, NAN, 2]])
    same(var(data).any(1), data.any(1))
    same(var(data).all(1), data.all(1))


@pytest.mark.parametrize("p", [0, 1, 2, 3, INF, -INF])
def test_norm(p):
    check(var(CUBE).norm(p), np.linalg.norm(CUBE, p, axis=-1))


@pytest.mark.parametrize("function", [jt.norm, jt.std, lambda x: x.norm(3), lambda x: x.norm(0.5)])
def test_norms_and_std_have_no_floor_and_are_flat_at_zero(function):
    check(function(var([0.0, 0.0])), 0, tolerance=0)
    check(gradient(function, [0.0, 0.0]), [0, 0], tolerance=0)


@pytest.mark.parametrize(
    ("dtype", "size"), [("float32", 1e-30), ("float32", 1e30), ("float64", 1e-200), ("float64", 1e200)]
)
@pytest.mark.parametrize("p", [2, 3])
def test_a_norm_neither_vanishes_nor_overflows_on_the_way(dtype, size, p):
    check(var([3 * size, 4 * size], dtype).norm(p) / size, np.linalg.norm([3, 4], p))


def test_a_small_spread_has_a_small_std():
    assert var([3.0, 3.0, 3.0]).std().item() == 0
    check(var([1e-6, 2e-6, 3e-6]).std() * 1e6, 1)


def test_a_product_with_two_zeros_has_no_slope_whatever_its_other_factors():
    check(gradient(jt.prod, [0, 0, 1e13, 1e13, 1e13]), [0] * 5)
    check(gradient(lambda x: x.cumprod(0)[-1], [0, 0, 1e13, 1e13, 1e13]), [0] * 5)


def test_special_values():
    check(var([1.0, NAN, 2.0]).max(), NAN)
    check(var([-INF, -INF]).max(), -INF)
    check(var([[100.0, 100.0], [-INF, -INF], [INF, 0.0]]).logsumexp(1), [100 + np.log(2), -INF, INF])
    check(var([1.0, NAN, 2.0, NAN]).argmax(0)[0], 1)


def test_ties_and_zeros_in_gradients():
    check(gradient(jt.max, [3.0, 1.0, 3.0, 0.0]), [0.5, 0, 0.5, 0])
    check(gradient(lambda x: x.argmax(0)[1], [3.0, 1.0, 3.0, 0.0]), [1, 0, 0, 0])
    check(gradient(lambda x: x.prod(1), [[3.0, 1.0, 3.0, 0.0], [0.0, 2.0, 0.0, 5.0]]), [[0, 0, 0, 9], [0, 0, 0, 0]])
    check_gradients(lambda x: x.prod(1) + 1, np.float64([[3, 0, 2], [0, 2, 0], [0, 0, 0]]))


@pytest.mark.parametrize("dim", [0, -1, None])
def test_argmax_finds_the_first_of_ties(dim):
    data = noise(9, 21, dtype="int32").astype("float32")
    indices, values = var(data).argmax(dim)
    check(indices, data.argmax(dim), "int32")
    same(values, data.max(dim))


def test_empty_axes():
    x = jt.zeros((0, 3))
    check(x.sum(0), [0, 0, 0])
    check(x.prod(), 1)
    check(x.mean(), NAN)
    check(x.max(1), np.zeros(0))
    check(x.cumsum(0), np.zeros((0, 3)))
    same(x.all(), [True])
    with pytest.raises(ValueError, match=r"max: shape \[0, 3\] has no elements"):
        x.max(0)


@pytest.mark.parametrize(("shape", "dim"), [((1,), 0), ((8,), 0), ((1000,), -1), ((3, 70, 5), -2), ((2, 9), 1)])
def test_cumsum(shape, dim):
    data = noise(*shape, dtype="int32")
    check(var(data).cumsum(dim), data.cumsum(dim), "int32")


def test_scans_of_floats():
    check(var([-1.0, 2.0, 3.0]).cumprod(), [-1, -2, -6])
    check(var([1.0, INF, 3.0]).cumsum(), [1, INF, INF])
    check_gradients(jt.cumsum, noise(2, 19), order=1)
    check_gradients(jt.cumprod, np.float64([2, 1, 0.5, -1, 3, 1, 2, 1, -2, 0, 4]), order=1)


def test_errors():
    with pytest.raises(IndexError, match=r"sum: dim 3 is out of range for shape \[5, 7, 19\]; expected -3 to 2"):
        var(CUBE).sum(3)
    with pytest.raises(ValueError, match="reduce: cannot combine by 'median'"):
        var(CUBE).reduce("median")
    with pytest.raises(TypeError, match="reduce: bitwise_or takes integers or bools, not float64"):
        var(CUBE).reduce("bitwise_or")
