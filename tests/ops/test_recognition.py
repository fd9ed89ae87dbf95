"""Matmul, convolution and attention that are spelled with plain operators reach the heavy kernels."""

import re

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import INF, NAN, check, check_gradients, noise, var


def runs_as(kind, *outputs):
    return re.search(rf"\b{kind}\b", jt.explain(*outputs)) is not None


def spelled_matmul(a, b):
    shape = [a.shape[0], a.shape[1], b.shape[1]]
    return (a.broadcast(shape, [2]) * b.broadcast(shape, [0])).sum(1)


def channels_last(x, w):
    windows = x.reindex([2, 4, 5, 3, 2, 3, 6], ["i0", "i1*2+i3-1", "i2+i4*2", "i5"])
    return (windows * w.broadcast(windows.shape)).sum([3, 4, 5])


def channels_first(x, w):
    windows = nn.pad(x, (1, 1, 1, 1)).reindex([2, 1, 3, 7, 7, 3, 3], ["i0", "i2", "i3+i5", "i4+i6"])
    return (w.reshape(6, 3, 1, 1, 3, 3) * windows).sum([2, 5, 6])


def grouped(x, w):
    shape = [2, 2, 3, 2, 5, 3]
    terms = x.reindex(shape, ["i0", "i1*2+i3", "i4+i5"]) * w.reindex(shape, ["i1*3+i2", "i3", "i5"])
    return terms.reindex_reduce("add", [2, 6, 5], ["i0", "i1*3+i2", "i4"])


SPELLINGS = {
    "matmul": ("matmul", spelled_matmul, (5, 9), (9, 7)),
    "batched": ("matmul", lambda a, b: (a.unsqueeze(1) * b.unsqueeze(2)).mean(3, True), (2, 5, 9), (2, 7, 9)),
    "two summed axes": ("matmul", lambda a, b: (a * b).sum([0, 3]), (3, 5, 1, 4), (3, 1, 6, 4)),
    "channels last": ("convolution", channels_last, (2, 7, 7, 3), (3, 2, 3, 6)),
    "channels first": ("convolution", channels_first, (2, 3, 7, 7), (6, 3, 3, 3)),
    "grouped": ("convolution", grouped, (2, 4, 7), (6, 2, 3)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_sums_of_products(name):
    kind, function, *shapes = SPELLINGS[name]
    arrays = [noise(*shape) for shape in shapes]
    with jt.flag_scope(lazy_execution=0):  # What has been computed is not recognised.
        expected = function(*map(var, arrays)).numpy()
    inputs = [var(array) for array in arrays]
    output = function(*inputs)
    assert runs_as(kind, output)
    check(output, expected)
    assert runs_as(rf"{kind}\w*", *jt.grad(output, inputs))
    check_gradients(function, *arrays, order=1)


def test_near_misses_stay_right():
    x, w = noise(9, 4), noise(3, 4, 5)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 1), (0, 0)], constant_values=2), 3, 0)
    filled = var(x).reindex([9, 3, 4, 5], ["i0+i1-1", "i2"], 2)
    check((filled * var(w)).sum([1, 2]), np.einsum("pck,kco->po", windows, w))
    flipped = var(x).reindex([7, 3, 4, 5], ["i0+2-i1", "i2"])
    check((flipped * var(w)).sum([1, 2]), np.einsum("pck,kco->po", windows[1:-1], w[::-1]))
    distances = (flipped - var(w)).abs().sum([1, 2])
    assert not runs_as("convolution|matmul", distances)


def test_held_intermediates_get_their_gradients():
    a, b = noise(5, 9), noise(9, 7)
    x = var(a)
    spread = x.broadcast([5, 9, 7], [2])
    terms = spread * var(b)
    total = terms.sum(1)
    assert runs_as("matmul", total)
    total.sync()
    of_x, of_spread, of_terms = jt.grad(total, [x, spread, terms])
    check(of_x, np.ones((5, 7)) @ b.T)
    check(of_spread, np.broadcast_to(b, (5, 9, 7)))
    check(of_terms, np.ones((5, 9, 7)))


def test_a_skipped_leaf_does_not_close_later_shortcuts():
    a, weight = var(noise(5, 9)), var(noise(7, 9)).transpose().detach()
    spelled_matmul(a, weight).sync()
    weight.sync()
    assert runs_as("matmul", jt.grad(spelled_matmul(a, weight), weight))


def test_stopping_an_intermediate_later_cuts_the_gradient():
    x, y = var(noise(5, 9)), var(noise(9, 7))
    spread = x.broadcast([5, 9, 7], [2])
    total = (spread * y).sum(1)
    spread.stop_grad()
    of_x, of_y = jt.grad(total.sum() + x.sum(), [x, y])
    check(of_x, np.ones((5, 9)))
    check(of_y, noise(5, 9).T @ np.ones((5, 7)))


HIDDEN = ~np.tri(6, 8, dtype=bool)
HIDDEN_ROW = HIDDEN | (np.arange(6) == 2)[:, None]


def by_hand(scores):
    powers = (scores - scores.max(-1, True)).exp()
    return powers / powers.sum(-1, True)


WEIGHTS = {
    "plain": lambda scores: nn.softmax(scores, -1),
    "by hand": lambda scores: by_hand(0.5 * scores),
    "added mask": lambda scores: nn.softmax(scores / 3 + var(noise(6, 8)), -1),
    "filled": lambda scores: nn.softmax((scores * 0.5).masked_fill(var(HIDDEN), -INF), -1),
    "whole row filled": lambda scores: nn.softmax(jt.ternary(var(~HIDDEN_ROW), scores, -1e9), -1),
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_attention(name):
    def function(q, k, v):
        return WEIGHTS[name](q @ k.transpose(-1, -2)) @ v

    arrays = noise(2, 3, 6, 4), noise(2, 3, 8, 4), noise(2, 3, 8, 5)
    with jt.flag_scope(lazy_execution=0):
        expected = function(*map(var, arrays)).numpy()
    output = function(*map(var, arrays))
    assert runs_as("attention", output)
    check(output, expected)
    check_gradients(function, *arrays, order=1)


def softmax_of(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("fill", [-1e9, -INF])
def test_a_key_whose_score_is_filled_in_may_hold_nan(fill):
    q, k, v = (noise(2, 6, 8, seed=seed, dtype="float32") for seed in range(3))
    k[:, 4:] = NAN
    is_hidden = np.arange(6) >= 4
    output = (var(q) @ var(k).transpose(1, 2)).masked_fill(var(is_hidden), fill).softmax(-1) @ var(v)
    assert runs_as("attention", output)
    check(output, softmax_of(q @ k[:, :4].swapaxes(1, 2)) @ v[:, :4])


@pytest.mark.parametrize("fill", [-1e9, -INF])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_mask_that_is_added_to_a_whole_row_acts_as_it_is_written(fill):
    q, k, v = (noise(1, 4, 8, seed=seed, dtype="float32") for seed in range(3))
    mask = np.float32([[fill] * 4] + [[0] * 4] * 3)
    output = (var(q) @ var(k).transpose(1, 2) + var(mask)).softmax(-1) @ var(v)
    assert runs_as("attention", output)
    check(output, softmax_of(q @ k.swapaxes(1, 2) + mask) @ v)


def test_held_attention_weights_get_their_gradient():
    v = noise(2, 8, 5)
    weights = nn.softmax(var(noise(2, 6, 4)) @ var(noise(2, 4, 8)), -1)
    output = weights @ var(v)
    assert runs_as("attention", output)
    check(jt.grad(output, weights), np.ones((2, 6, 5)) @ v.swapaxes(1, 2))
    check(weights.sum(-1), np.ones((2, 6)))
