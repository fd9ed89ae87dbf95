import warnings

import numpy as np
import pytest

import jute as jt

from .support import check, var


def test_a_loss_of_any_shape_is_summed():
    x = var([[1.0, 2.0], [3.0, 4.0]])
    check(jt.grad(x * x, x), [[2, 4], [6, 8]])


def test_third_derivative():
    x = var(np.float64([0.3, -1.0]))
    y = x.sin()
    for _ in range(3):
        y = jt.grad(y, x)
    check(y, -np.cos([0.3, -1.0]))


def test_gradients_have_their_targets_dtypes():
    half, double = var([1.0, 2.0], "float16"), var([[3.0], [4.0]], "float64")
    of_half, of_double = jt.grad(half * double, [half, double])
    check(of_half, [7, 7], "float16")
    check(of_double, [[3], [3]], "float64")


def test_an_unreached_target_gets_zeros_and_one_warning():
    x, apart = var([1.0]), var([2.0, 3.0])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            check(jt.grad(x * 2, [x, apart])[1], [0, 0])
    assert [str(warning.message) for warning in caught] == [
        "grad: target 1, of shape [2], has no path to the loss, so its gradient is zero"
    ]


def test_integers_are_refused():
    with pytest.raises(TypeError, match="grad: the loss is int32"):
        jt.grad(var([1]), var([1.0]))
    with pytest.raises(TypeError, match="grad: target 0 is int32"):
        jt.grad(var([1.0]), var([1]))
