"""Attention's generated kernels on tensor cores, against PyTorch in float64."""

import re

import numpy as np
import pytest

import jute as jt

from .attention import TOLERANCES, attend, check_against_torch, check_hidden_keys, operands


@pytest.fixture(autouse=True)
def tensor_cores(gpu, monkeypatch):
    monkeypatch.setenv("JUTE_CUDA_GENERATED_ONLY", "1")
    with jt.flag_scope(use_tensorcore=1):
        yield


def tiles_of(results):
    return set(re.findall(r"<heavy::(\w+)<", jt.explain(*results)))


# The queries' shape, the number of keys, the values' width, and whether the order is causal.
SIZES = {
    "ragged tiles each way": ((1, 2, 131, 9), 35, 5, False),
    "causal": ((1, 1, 150, 64), 150, 64, True),
    "causal with more keys": ((1, 1, 5, 8), 140, 8, True),
    "causal with more queries": ((1, 1, 140, 8), 5, 8, True),
    "decoding": ((2, 1, 1, 36), 300, 7, False),
    "wide heads": ((1, 1, 18, 100), 35, 128, False),
}


@pytest.mark.parametrize("case", SIZES)
def test_float32_is_rounded_to_tf32(case):
    *sizes, is_causal = SIZES[case]
    check_against_torch(operands(*sizes, "float32"), is_causal=is_causal)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_mask_over_interleaved_and_misaligned_heads(dtype):
    mask = np.random.default_rng(0).standard_normal((19, 37), np.float32)
    mask[4, 3:] = mask[:, 33] = -np.inf
    q, k, v = operands((2, 2, 19, 12), 37, 9, dtype)
    check_against_torch([q.transpose(1, 2).clone().sync().transpose(1, 2), k[:, :1], v[..., 1:]], mask)


def test_heads_too_wide_for_tensor_cores_still_read_16_bits():
    check_against_torch(operands((1, 1, 9, 136), 11, 133, "bfloat16"), is_causal=True)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("held", [np.nan, np.inf])
def test_hidden_keys_and_values_may_hold_anything(dtype, held):
    check_hidden_keys(operands((1, 1, 21, 8), 40, 8, dtype), held)


def test_a_query_that_sees_no_key_gives_zeros():
    q, k, v = operands((1, 1, 3, 8), 5, 8, "float32")
    output, of_query, *_ = attend([q, k, v], np.arange(3)[:, None] != np.ones((3, 5)))
    assert not output.numpy()[0, 0, 1].any()
    assert not of_query.numpy()[0, 0, 1].any()


def test_attention_written_by_hand():
    q, k, v = operands((1, 2, 20, 16), 20, 16, "float32")
    is_later = jt.array(~np.tri(20, dtype=bool))
    output = jt.nn.softmax((q @ k.transpose(2, 3) / 4).masked_fill(is_later, -1e9), dim=-1) @ v
    results = [output, *jt.grad(output.sqr(), [q, k, v])]
    assert tiles_of(results) == {"TensorTiles"}
    with jt.flag_scope(use_tensorcore=0):
        exact = jt.fetch_sync(attend([q, k, v], is_causal=True))
    for got, wanted in zip(jt.fetch_sync(results), exact, strict=True):
        np.testing.assert_allclose(got, wanted, atol=TOLERANCES["float32"] * np.abs(wanted).max())


@pytest.mark.parametrize(
    ("dtype", "allows_tf32", "width", "tiles"),
    [
        ("float32", 1, 128, "TensorTiles"),
        ("float32", 0, 64, "PlainTiles"),
        ("float32", 1, 129, "PlainTiles"),
        ("float16", 0, 64, "TensorTiles"),
        ("float64", 1, 64, "PlainTiles"),
    ],
)
def test_which_attention_takes_tensor_cores(dtype, allows_tf32, width, tiles):
    with jt.flag_scope(use_tensorcore=allows_tf32):
        assert tiles_of(attend(operands((1, 1, 2, width), 3, 4, dtype))) == {tiles}


@pytest.mark.shim_only
@pytest.mark.parametrize(("sm", "expected"), [(75, ["Plain"] * 3), (89, ["Tensor", "Plain", "Tensor"])])
def test_a_smaller_gpu_gets_tiles_that_it_can_run(run_python, sm, expected):
    source = f"""
import re
import jute as jt
jt.flags.use_tensorcore = 1
for dtype, width in [("float32", 64), ("float32", 128), ("bfloat16", 128)]:
    x = jt.ones((1, 1, 2, width), dtype)
    gradient = jt.grad(jt.attention.scaled_dot_product_attention(x, x, x), x)
    print(*set(re.findall(r"<heavy::(\\w+)Tiles", jt.explain(gradient))))
    if dtype == "bfloat16" and {sm} >= 80:
        assert (gradient.numpy() == 1).all()
"""
    assert run_python(source, JUTE_SHIM_SM=str(sm)).stdout.split() == expected
