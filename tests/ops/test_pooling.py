import numpy as np
import pytest
import torch

import jute as jt
from jute import nn

from .support import check, check_against_torch, check_gradients, counting, gradient, noise, var


@pytest.mark.parametrize(
    ("name", "shape", "arguments", "options"),
    [
        ("max_pool1d", (2, 3, 20), (3,), {"ceil_mode": True}),
        ("max_pool2d", (2, 3, 9, 20), (3, 2, 1), {}),
        ("max_pool2d", (2, 3, 9, 20), (2,), {}),
        ("max_pool2d", (2, 3, 9, 20), ((2, 3), (3, 1), 1, 2), {}),
        ("avg_pool2d", (2, 3, 7, 7), (7,), {}),
        ("avg_pool2d", (2, 3, 8, 10), (3, 2, 1), {"ceil_mode": True}),
        ("avg_pool2d", (2, 3, 8, 10), (3, 2, 1), {"count_include_pad": False}),
    ],
)
def test_pooling_agrees_with_torch(name, shape, arguments, options):
    check_against_torch(
        lambda x: getattr(nn, name)(x, *arguments, **options),
        lambda f, x: getattr(f, name)(x, *arguments, **options),
        noise(*shape, dtype="float32").round(1),  # With ties.
    )


def test_indices_agree_with_torch():
    data = noise(2, 3, 7, 9, dtype="float32").round()
    expected = torch.nn.functional.max_pool2d(torch.tensor(data), 3, 2, 1, return_indices=True)
    for got, wanted in zip(nn.max_pool2d(var(data), 3, 2, 1, return_indices=True), expected, strict=True):
        check(got, wanted.numpy())


@pytest.mark.parametrize("op", ["maximum", "minimum", "mean"])
def test_values_and_derivatives(op):
    data = noise(2, 2, 7, 9)
    windows = np.lib.stride_tricks.sliding_window_view(data, (3, 3), (2, 3))[:, :, ::2, ::2]
    check(nn.pool(var(data), 3, op, stride=2), getattr(np, op.removesuffix("imum"))(windows, (4, 5)))
    check_gradients(lambda x: nn.pool(x, 3, op, 1, 2), data)


def test_a_tie_goes_to_the_first():
    check(gradient(lambda x: nn.max_pool2d(x, 2), np.ones((1, 1, 2, 2), "float32")), [[[[1, 0], [0, 0]]]])


def test_padding():
    x = var(counting(1, 1, 3, 3) + 1)
    check(nn.avg_pool2d(x, 2, 2, 1, count_include_pad=False), [[[[1, 2.5], [5.5, 7]]]])
    check(nn.max_pool2d(-x.int8(), 2, 2, 1), [[[[-1, -2], [-4, -5]]]], "int8")
    assert nn.max_pool2d(x, 2, 2, 1, ceil_mode=True).shape == (1, 1, 3, 3)


def test_adaptive_windows():
    check(nn.AdaptiveAvgPool2d((1, 4))(var(counting(1, 1, 1, 6))), [[[[1, 2, 3, 4]]]])
    check(nn.AdaptiveAvgPool2d((1, 3))(var(counting(1, 1, 1, 2))), [[[[0, 0.5, 1]]]])
    check(nn.AdaptiveMaxPool2d((1, 4))(var(counting(1, 1, 2, 2))), [[[[2, 2, 3, 3]]]])


@pytest.mark.parametrize(
    ("mode", "shape", "size", "options"),
    [
        ("bicubic", (2, 3, 1, 7), (3, 9), {"align_corners": True}),
        ("area", (2, 3, 8, 7), (4, 5), {}),
    ],
)
def test_interpolation_agrees_with_torch(mode, shape, size, options):
    check_against_torch(
        lambda x: nn.interpolate(x, size, mode=mode, **options),
        lambda f, x: f.interpolate(x, size, mode=mode, **options),
        noise(*shape, dtype="float32"),
    )


def test_linear_interpolation_agrees_with_numpy():
    data = noise(9)
    expected = np.interp(np.linspace(0, 8, 20), np.arange(9), data)
    check(nn.interpolate(var(data[None, None]), 20, mode="linear", align_corners=True), expected[None, None])
    check_gradients(lambda x: nn.interpolate(x, (5, 3), mode="bicubic"), noise(1, 2, 3, 4), order=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.max_pool2d(x, 5), r"pool: kernel_size \[5, 5\] is larger than shape \[1, 1, 4, 4\]"),
        (lambda x: nn.pool(x, 2, "median"), "pool: op is 'median'; expected maximum or minimum, or mean"),
        (lambda x: nn.avg_pool2d(x, 2, 0), r"pool: stride \[0\]"),
        (lambda x: nn.interpolate(x, 2, mode="lanczos"), "interpolate: mode is 'lanczos'"),
        (lambda x: nn.interpolate(x, 0), "interpolate: size"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(jt.zeros(1, 1, 4, 4))


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("window", [(5, 1, 2), ((7, 2), (3, 1), (3, 0))])
def test_large_windows_that_overlap_with_many_ties(name, window):
    data = noise(2, 3, 11, 19).round()
    check_against_torch(lambda x: getattr(nn, name)(x, *window), lambda f, x: getattr(f, name)(x, *window), data)
