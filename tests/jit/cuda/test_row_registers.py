"""Short rows keep their intermediates in registers, and long rows run the same source through memory."""

import ctypes
import re

import numpy as np
import pytest

import jute as jt

from .cases import noise, normalized, softmax
from .test_heavy import compiler_log

pytestmark = pytest.mark.usefixtures("gpu")

# Ragged and whole packs, in teams of a few threads and of the most; then rows of two steps.
LENGTHS = [5, 12, 100, 257, 4095, 4096, 4097, 4100, 8200]


def wide(x):
    return np.float64(x.float32().numpy())


def layer_norm_gradients(x, weight, upstream):
    shift = jt.zeros_like(weight)
    return jt.grad(jt.nn.layer_norm(x, x.shape[1:], weight, shift) * upstream, [x, weight, shift])


@pytest.mark.parametrize("start", [0, 1])
def test_softmax_is_right_at_every_length_and_alignment(start):
    for length in LENGTHS:
        x = noise(3, length + 4)[:, start : start + length]
        result = softmax(x).numpy()
        powers = np.exp(wide(x))
        np.testing.assert_allclose(result, powers / powers.sum(1, keepdims=True), rtol=1e-5)


def test_sums_over_many_rows_are_right_at_every_length():
    for length in LENGTHS:
        rows = 1100 if length < 20 else 3
        x, weight, upstream = noise(rows, length), noise(length), noise(rows, length, seed=1)
        results = layer_norm_gradients(x, weight, upstream)
        jt.sync(results)
        a, u = wide(x), wide(upstream)
        unit, g = normalized_array(a), u * wide(weight)
        of_x = g - g.mean(1, keepdims=True) - unit * (g * unit).mean(1, keepdims=True)
        expected = of_x / np.sqrt(a.var(1, keepdims=True) + 1e-5), (u * unit).sum(0), u.sum(0)
        for got, want in zip(results, expected, strict=True):
            np.testing.assert_allclose(got.numpy(), want, atol=2e-5 * abs(want).max())


def normalized_array(a):
    return (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-5)


def test_a_result_that_a_later_nest_reads_is_still_written():
    for length in LENGTHS:
        x, y = noise(3, length), noise(3, length, seed=1)
        total = x + y
        results = [total, normalized(total, (1,))]
        jt.sync(results)
        np.testing.assert_array_equal(total.numpy(), x.numpy() + y.numpy())
        np.testing.assert_allclose(results[1].numpy(), normalized_array(wide(total)), atol=1e-5)


def test_an_intermediate_that_other_threads_read_stays_in_shared_memory():
    for length in LENGTHS:
        x = noise(3, length)
        powers = (x - x.max(1, keepdims=True)).exp()
        result = powers[:, ::-1] / powers.sum(1, keepdims=True)
        del powers
        expected = np.exp(wide(x))
        np.testing.assert_allclose(result.numpy(), expected[:, ::-1] / expected.sum(1, keepdims=True), rtol=1e-5)


def row_kernels():
    """The sources of kernels of several nests, each with values in registers."""
    x, weight, upstream = noise(9, 64), noise(64), noise(9, 64, seed=1)
    for dtype in ("float32", "bfloat16", "float64"):
        a, w, u = (value.cast(dtype).sync() for value in (x, weight, upstream))
        long_body = jt.grad(jt.nn.gelu(jt.nn.layer_norm(a + u, (64,), w)) * u, [a, w])
        for results in [jt.nn.softmax(a, -1)], layer_norm_gradients(a, w, u), long_body:
            yield from re.findall(r"#include.*?\n}\n(?=\n//|\Z)", jt.explain(*results), re.S)


def test_registers_need_no_barrier_and_do_not_spill(nvidia):
    nvrtc = ctypes.CDLL(str(nvidia / "cu13/lib/libnvrtc.so.13"))
    sources = [source for source in row_kernels() if "teams.cuh" in source]
    assert len(sources) == 9
    assert "sync_team" not in sources[0]
    for source in sources:
        assert " held" in source
        assert " 0 bytes stack frame, 0 bytes spill stores" in compiler_log(nvrtc, source, "sm_90"), source
