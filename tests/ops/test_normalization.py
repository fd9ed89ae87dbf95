import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import check, check_gradients, launches, noise, var

IMAGES, WEIGHT, BIAS = noise(3, 6, 4, 5), noise(6, seed=1), noise(6, seed=2)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_batch_norm_and_its_second_derivatives():
    def normalized(x, weight, bias):
        return nn.batch_norm(x, None, None, weight, bias, True)

    expected = standardized(IMAGES, (0, 2, 3)) * WEIGHT[:, None, None] + BIAS[:, None, None]
    check(normalized(var(IMAGES), var(WEIGHT), var(BIAS)), expected)
    check_gradients(normalized, IMAGES, WEIGHT, BIAS)


def test_layer_norm():
    weight, bias = noise(4, 5, seed=1), noise(4, 5, seed=2)
    check(nn.layer_norm(var(IMAGES), (4, 5), var(weight), var(bias)), standardized(IMAGES, (2, 3)) * weight + bias)
    check_gradients(lambda x, w, b: nn.layer_norm(x, (4, 5), w, b), IMAGES, weight, bias)


def test_layer_norm_is_one_kernel_and_its_gradients_at_most_three():
    x, upstream = (var(noise(64, 96, seed=seed, dtype="float32")) for seed in (0, 1))
    weight, bias = (var(noise(96, seed=seed, dtype="float32")) for seed in (2, 3))
    y = nn.layer_norm(x, (96,), weight, bias)
    assert launches(y) == 1
    assert launches(*jt.grad(y * upstream, [x, weight, bias])) <= 3


def test_a_large_offset_loses_nothing():
    x = var([[10000.0], [10001.0]])
    check(nn.batch_norm(x, None, None, training=True), [[-1], [1]], tolerance=1e-3)
    check(nn.layer_norm(x.reshape(2), (2,)), [-1, 1], tolerance=1e-3)


def test_running_statistics():
    mean, variance = jt.zeros(1), jt.ones(1)
    nn.batch_norm(var([[0.0], [4.0]]), mean, variance, training=True)
    check(mean, 0.2)
    check(variance, 1.3)
    check(nn.batch_norm(var([[1.0]]), mean, variance), [[0.8 / np.sqrt(1.3 + 1e-5)]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.layer_norm(x, (4,)), r"layer_norm: shape \[3, 6, 4, 5\] does not end in normalized_shape \[4\]"),
        (lambda x: nn.group_norm(x, 4), "group_norm: 6 channels do not make 4 equal groups"),
        (lambda x: nn.group_norm(x, 2, jt.ones(5)), r"group_norm: weight has shape \[5\]; expected 6"),
        (lambda x: nn.batch_norm(x, None, None), "batch_norm: outside training"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(var(IMAGES))
