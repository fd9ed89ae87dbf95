import math

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import INF, NAN, check, check_gradients, gradient, launches, noise, var

DATA = noise(3, 37) * 3


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


ACTIVATIONS = {
    "relu": (nn.relu, lambda x: np.maximum(x, 0)),
    "relu6": (nn.relu6, lambda x: x.clip(0, 6)),
    "leaky_relu": (lambda x: nn.leaky_relu(x, 0.2), lambda x: np.where(x > 0, x, x * 0.2)),
    "elu": (lambda x: nn.elu(x, 1.5), lambda x: np.where(x > 0, x, 1.5 * np.expm1(x))),
    "gelu": (nn.gelu, lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
    "tanh gelu": (
        lambda x: nn.gelu(x, "tanh"),
        lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    ),
    "silu": (nn.silu, lambda x: x / (1 + np.exp(-x))),
    "mish": (nn.mish, lambda x: x * np.tanh(np.logaddexp(0, x))),
    "softplus": (lambda x: nn.softplus(x, 2, 9), lambda x: np.where(2 * x > 9, x, np.logaddexp(0, 2 * x) / 2)),
    "log_sigmoid": (nn.log_sigmoid, lambda x: -np.logaddexp(0, -x)),
    "hardtanh": (nn.hardtanh, lambda x: x.clip(-1, 1)),
    "hardswish": (nn.hardswish, lambda x: x * (x + 3).clip(0, 6) / 6),
    "softmax": (lambda x: nn.softmax(x, -1), lambda x: softmax(x, -1)),
    "column softmax": (lambda x: nn.softmax(x, 0), lambda x: softmax(x, 0)),
    "whole softmax": (nn.softmax, lambda x: softmax(x, None)),
    "log_softmax": (lambda x: nn.log_softmax(x, 1), lambda x: np.log(softmax(x, 1))),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_values_and_gradients(name):
    function, reference = ACTIVATIONS[name]
    check(function(var(DATA, "float32")), reference(DATA), "float32")
    assert function(var(DATA, "float16")).dtype == "float16"
    check_gradients(function, DATA, order=2 if name in ("relu", "gelu", "softmax", "log_softmax") else 1)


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
