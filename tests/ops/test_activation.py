import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import INF, NAN, check, check_gradients, gradient, launches, noise, var

DATA = noise(3, 37) * 3


@pytest.mark.parametrize("function", [nn.relu, nn.gelu, lambda x: nn.softmax(x, -1), lambda x: nn.log_softmax(x, 0)])
def test_second_derivatives(function):
    check_gradients(function, DATA)


def test_extreme_inputs():
    check(nn.log_sigmoid(var([-200.0, 200.0])), [-200, 0])
    check(nn.relu(var([NAN, -INF, INF])), [NAN, 0, INF])
    check(gradient(nn.relu, [0.0, 1.0]), [0, 1])
    check(gradient(nn.log_sigmoid, [-200.0, 0.0, 200.0]), [1, 0.5, 0])
    check(gradient(nn.elu, [-200.0, 200.0]), [0, 1])
    check(nn.softmax(var([[1000.0, 1000.0], [-INF, 3.0]]), 1), [[0.5, 0.5], [0, 1]], tolerance=0)
    check(nn.softmax(jt.zeros(2, 0), 1), np.zeros((2, 0)))


def test_softmax_and_its_gradient_take_one_kernel_each():
    x, upstream = var(noise(64, 100, dtype="float32")), var(noise(64, 100, seed=1, dtype="float32"))
    y = nn.softmax(x, -1)
    assert launches(y) == 1
    assert launches(jt.grad(y * upstream, x)) == 1


def test_dropout():
    x = jt.ones(200, 50)
    y = nn.dropout(x, 0.2, is_train=True)
    values = y.numpy()
    assert np.unique(values).tolist() == [0, 1.25]
    assert (values == 0).mean() == pytest.approx(0.2, abs=0.03)
    check(jt.grad(y, x), values)
    check(nn.dropout(x, 1, is_train=True), np.zeros((200, 50)))
    channels = nn.dropout2d(jt.ones(4, 8, 3, 3), 0.5, is_train=True).numpy()
    assert (channels == channels[..., :1, :1]).all()
    with pytest.raises(ValueError, match=r"dropout: p is 1\.5"):
        nn.dropout(x, 1.5, is_train=True)
