"""Values stay channels-last through heads, gathers and scatters, and are right in whichever layout they get."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import jute as jt
from tests.ops.support import check_against_torch


def noise(*shape):
    return np.random.default_rng(shape).uniform(-1.1, 1.1, shape).astype(np.float32)


def sample_heads(grid_sample, tokens, grid, width):
    """Deformable attention's core: each of three heads samples its own channels of a 5x6 level."""
    planes = tokens.permute(0, 2, 1).reshape(6, width, 5, 6)
    samples = grid_sample(planes, grid, "bilinear", "zeros", False)
    return samples.reshape(2, 3 * width, -1).permute(0, 2, 1)


@pytest.mark.parametrize("width", [5, 16, 19])
def test_sampling_by_heads_agrees_with_pytorch(width):
    arrays, upstream = [noise(2, 30, 3 * width), noise(6, 7, 4, 2)], noise(2, 28, 3 * width)
    ours, theirs = [jt.array(a) for a in arrays], [torch.tensor(a, requires_grad=True) for a in arrays]
    result, reference = sample_heads(jt.nn.grid_sample, *ours, width), sample_heads(F.grid_sample, *theirs, width)
    got = [result, *jt.grad((result * jt.array(upstream)).sum(), ours)]
    wanted = [reference, *torch.autograd.grad(reference, theirs, torch.tensor(upstream))]
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a.numpy(), b.detach(), atol=1e-4)


@pytest.mark.cpu_only("it reads the CPU's source")
def test_sampling_by_heads_moves_whole_vectors_of_channels():
    tokens = jt.array(noise(2, 30, 96))
    result = sample_heads(jt.nn.grid_sample, tokens, jt.array(noise(6, 7, 4, 2)), 32)
    source = jt.explain(result, jt.grad((result * jt.array(noise(2, 28, 96))).sum(), tokens))
    assert "gather(" not in source
    assert "store_strided(" not in source


@pytest.mark.parametrize(
    ("shape", "grid", "mode"),
    [
        ((2, 37, 9, 10), (2, 8, 11, 2), "bilinear"),
        ((1, 32, 6, 7), (1, 6, 6, 2), "bicubic"),
        ((2, 32, 3, 4, 5), (2, 4, 3, 5, 3), "bilinear"),
    ],
)
def test_sampling_a_stored_image_of_many_channels_agrees_with_pytorch(shape, grid, mode):
    check_against_torch(
        lambda x, at: jt.nn.grid_sample(x, at, mode, "zeros", False),
        lambda _, x, at: F.grid_sample(x, at, mode, "zeros", False),
        np.float64(noise(*shape)),
        np.float64(noise(*grid)),
    )


@pytest.mark.cpu_only("it reads the CPU's source")
def test_sampling_a_stored_image_of_many_channels_moves_whole_vectors_of_them():
    image = jt.array(noise(2, 80, 20, 20))
    result = jt.nn.grid_sample(image, jt.array(noise(2, 20, 20, 2)))
    assert "gather(" not in jt.explain(result, jt.grad(result * jt.array(noise(2, 80, 20, 20)), image))


@pytest.mark.parametrize("kept", [None, 0, 1, 2])
def test_scatters_into_each_other_share_a_layout(kept):
    """The first would be channels-last, but a result that the user gets is row-major."""
    data, places = noise(2, 9, 20), [np.random.default_rng(k).integers(0, 6, 9) for k in range(3)]
    x = jt.array(noise(2, 20, 6))
    total, expected, checks = jt.zeros_like(x), np.zeros((2, 20, 6), np.float32), []
    for number, place in enumerate(places):
        index = jt.array(place.astype(np.int32)).broadcast([2, 20, 9])
        total = total.scatter(2, index, jt.array(data).permute(0, 2, 1), reduce="add")
        np.add.at(expected, (slice(None), slice(None), place), data.transpose(0, 2, 1))
        if number == kept:
            checks.append((total, expected.copy()))
    checks.append((total + x, expected + x.numpy()))
    del total
    jt.sync([got for got, _ in checks])
    for got, wanted in checks:
        np.testing.assert_allclose(got.numpy(), wanted, atol=1e-5)
