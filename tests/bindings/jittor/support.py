"""Compares results with NumPy's, and holds the data that the cases share."""

import math
import statistics
from typing import Any, NamedTuple

import numpy as np
import pytest

import jute as jt

v = jt.array


class Typed(NamedTuple):
    """An expected Var whose dtype is named."""

    values: Any
    dtype: str


class Plain(NamedTuple):
    """An expected Python list or dict."""

    value: Any


def check(got, want):
    """Compares a result with what is wanted.

    An array or a list stands for a Var, with 64-bit types narrowed to 32 bits and a scalar's shape [1].
    A tuple stands for several results. Anything else is a Python value, of exactly that type.
    """
    if isinstance(want, (np.ndarray, np.generic, list)):
        dtype = np.asarray(want).dtype.name
        want = Typed(want, {"float64": "float32", "int64": "int32"}.get(dtype, dtype))
    if isinstance(want, Typed):
        values = np.atleast_1d(want.values)
        assert isinstance(got, jt.Var)
        assert (tuple(got.shape), str(got.dtype)) == (values.shape, want.dtype)
        data = (got.float32() if want.dtype == "bfloat16" else got).numpy()
        assert data.shape == values.shape
        if "float" in want.dtype:
            tolerance = 1e-12 if want.dtype == "float64" else 1e-5
            np.testing.assert_allclose(data.astype("float64"), values, rtol=tolerance, atol=tolerance / 10)
        else:
            assert (data.dtype.name, data.tolist()) == (want.dtype, values.tolist())
    elif type(want) is tuple:
        assert isinstance(got, (tuple, list))
        for one_got, one_want in zip(got, want, strict=True):
            check(one_got, one_want)
    else:
        value = want.value if isinstance(want, Plain) else want
        assert (type(got), got) == (type(value), value)


def cases(*rows):
    """A test for each (name, call, wanted result). A name is the manual's entry, then perhaps `:` and an aspect."""
    return pytest.mark.parametrize(("call", "want"), [pytest.param(call, want, id=name) for name, call, want in rows])


def refusals(*rows):
    """The same for each (name, call) that must raise."""
    return pytest.mark.parametrize("call", [pytest.param(call, id=name) for name, call in rows])


def layout(x):
    return [list(x.shape), str(x.dtype)]


def gradient(function, data):
    """The gradient of the sum of function(x) at x = data."""
    x = v(data)
    return jt.grad(function(x).sum(), x)


A = np.float32([[-1.5, 0.25, 2.0], [0.75, -3.25, 1.25]])
B = np.float32([[2.0, -0.5, 2.0], [1.5, 4.0, -0.75]])  # Equal to A in one place.
UNIT = np.float32([[-0.9, -0.3, 0.0], [0.2, 0.55, 0.8]])
ABOVE_ONE = np.float32([[1.25, 2.0, 7.5], [3.0, 1.5, 20.0]])
HALVES = np.float32([[-2.5, -0.7, 0.5], [1.2, 2.5, 3.0]])
SPECIAL = np.float32([[np.nan, np.inf, -2.0], [-np.inf, 0.0, 3e38]])
M = np.int32([[7, 2, 12], [5, 9, 6]])
N = np.int32([[2, 3, 1], [4, 9, 3]])
SIGNED = np.int32([[-7, 7, -7], [8, -9, 0]])
SPARSE = np.int32([[0, 3, -2], [0, 0, 5]])
MASK = np.array([[True, False, True], [False, False, True]])
ROW = np.float32([4.0, -1.0, 2.5, 0.5, 7.0])
SQUARE = np.float32([[3, 8, 1], [6, 2, 9], [4, 7, 5]])
CUBE = (np.arange(24, dtype="float32") * 7 % 24).reshape(2, 3, 4)  # No two values are equal.

erf = np.vectorize(math.erf)
erfinv = np.vectorize(lambda y: statistics.NormalDist().inv_cdf((1 + float(y)) / 2) / math.sqrt(2))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def round_half_away(x):
    return np.trunc(x + np.copysign(0.5, x))
