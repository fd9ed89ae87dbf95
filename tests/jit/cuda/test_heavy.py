"""The generated kernels of the heavy nodes against the CPU's, at sizes that leave every tile ragged."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import jute as jt

INF, NAN = float("inf"), float("nan")
ROOT = Path(__file__).parents[3]


def noise(*shape, dtype="float32"):
    return jt.array(np.random.default_rng(shape).standard_normal(shape), dtype)


def with_gradients(function, *inputs):
    output = function(*inputs)
    return [output, *jt.grad(output * noise(*output.shape, dtype=output.dtype), list(inputs))]


def test_products_of_every_method(matches_cpu):
    sizes = {
        "several tiles": (131, 35, 67),
        "a cut depth": (17, 1030, 19),
        "one row": (1, 70, 66),
        "one column": (140, 33, 1),
        "a dot product": (1, 5000, 1),
        "an outer product": (9, 1, 70),
    }
    matches_cpu(lambda: [noise(m, k) @ noise(k, n) for m, k, n in sizes.values()], atol=2e-4)


def test_products_of_views(matches_cpu):
    def program():
        a, b, heads = noise(3, 21, 40), noise(40, 40), noise(2, 19, 3, 17).transpose(1, 2)
        return [
            a @ b.T,
            a[:, 2:, 1:20] @ b[3:22, 5:],
            b[:, :21] @ a,
            a.transpose(1, 2) @ a,
            a.flip(0) @ b[::-1, ::2],
            heads @ heads.transpose(2, 3),
            noise(2, 1, 5, 19) @ heads,
            noise(1, 40).broadcast([18, 40]) @ b,
            noise(50, 3, 3) @ noise(50, 3, 2),
            jt.nn.relu(a @ b + b[0]),
        ]

    matches_cpu(program, atol=2e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("bfloat16", 2e-2), ("float64", 1e-12)])
def test_products_sum_in_at_least_float32(matches_cpu, dtype, tolerance):
    def program():
        ones = jt.array(np.ones((17, 4099)), dtype)
        return [(noise(33, 20, dtype=dtype) @ noise(20, 18, dtype=dtype)).float64(), (ones @ ones.T).float64()]

    matches_cpu(program, tolerance, tolerance)


CONVOLUTIONS = {
    "padded": ((2, 5, 9, 8), (18, 5, 3, 3), {"padding": 1}),
    "strided and dilated": ((1, 17, 11, 10), (17, 17, 3, 2), {"stride": (2, 4), "padding": (3, 0), "dilation": (3, 2)}),
    "a stride past the kernel": ((2, 6, 8, 7), (7, 6, 1, 1), {"stride": 3}),
    "grouped": ((2, 12, 6, 5), (16, 6, 2, 3), {"groups": 2, "padding": 2}),
    "depthwise": ((3, 5, 13, 12), (10, 1, 3, 3), {"groups": 5, "padding": 1}),
    "many pixels": ((2, 3, 20, 19), (8, 3, 3, 3), {}),
    "one axis": ((2, 7, 23), (9, 7, 4), {"stride": 2, "padding": 1}),
    "three axes": ((1, 6, 4, 5, 6), (7, 6, 2, 3, 2), {"stride": (1, 2, 1), "padding": (1, 0, 1)}),
}


@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolutions_and_their_gradients(matches_cpu, case):
    image, weight, options = CONVOLUTIONS[case]
    convolve = getattr(jt.nn, f"conv{len(image) - 2}d")
    matches_cpu(
        lambda: with_gradients(lambda x, w: convolve(x, w, **options), noise(*image), noise(*weight)), atol=2e-4
    )


def test_a_convolution_of_a_crop_with_a_bias(matches_cpu):
    def program():
        crop = noise(2, 9, 8, 7)[:, 1:, 2:, 1:].permute(0, 3, 1, 2)
        return jt.nn.conv_transpose2d(crop, noise(6, 7, 3, 3), noise(7), stride=2, output_padding=1)

    matches_cpu(program, atol=2e-5)


ATTENTIONS = {
    "two tiles each way": ((1, 2, 70, 9), 67, 5, False, "float32"),
    "causal": ((1, 1, 131, 6), 131, 6, True, "float32"),
    "causal with more keys": ((1, 1, 5, 6), 70, 6, True, "float32"),
    "causal with more queries": ((1, 1, 70, 6), 5, 6, True, "float32"),
    "decoding": ((2, 1, 1, 18), 300, 7, False, "float32"),
    "wide heads": ((1, 1, 9, 67), 11, 133, False, "float32"),
    "deep heads in float64": ((1, 1, 9, 70), 11, 3, False, "float64"),
}


@pytest.mark.parametrize("case", ATTENTIONS)
def test_attention_and_its_gradients(matches_cpu, case):
    query, keys, width, causal, dtype = ATTENTIONS[case]

    def program():
        shapes = query, (*query[:2], keys, query[3]), (*query[:2], keys, width)
        inputs = [noise(*shape, dtype=dtype) * (1 + place / 8) for place, shape in enumerate(shapes)]
        return with_gradients(lambda *qkv: jt.attention.scaled_dot_product_attention(*qkv, is_causal=causal), *inputs)

    matches_cpu(program, atol=2e-5 if dtype == "float32" else 1e-12, rtol=0)


@pytest.mark.parametrize("keys", [13, 270])
def test_masked_attention_over_interleaved_heads(matches_cpu, keys):
    def program():
        mask = np.random.default_rng(0).standard_normal((7, keys), np.float32)
        mask[2], mask[4, 3:] = -INF, -INF  # One query sees no key, and one only the first few.

        def attend(*inputs):
            return jt.attention.scaled_dot_product_attention(*(x.transpose(1, 2) for x in inputs), jt.array(mask))

        return with_gradients(attend, noise(1, 7, 2, 6), noise(1, keys, 2, 6), noise(1, keys, 2, 5))

    matches_cpu(program, atol=2e-5)


def test_scans_by_warps_and_threads_whole_and_in_parts(matches_cpu):
    shapes = [(9, 131, 1), (300, 5, 1), (2, 7001, 1), (1, 40_001, 1), (3, 7, 37), (2, 403, 3)]
    matches_cpu(lambda: [noise(*shape).cumsum(1) for shape in shapes])
    matches_cpu(lambda: [(noise(*shape) * 9).int64().cumsum(1) for shape in shapes])
    matches_cpu(lambda: (1 + noise(2, 7001) / 100).cumprod())
    matches_cpu(lambda: [*keys_with_ties((40, 9), "float32").cummax(), *keys_with_ties((7001,), "int8").cummin()])


def keys_with_ties(shape, dtype):
    rng = np.random.default_rng(shape)
    values = rng.integers(-100, 100, shape).astype(dtype)
    if np.dtype(dtype).kind == "f":
        values = np.where(rng.random(shape) < 0.2, rng.choice([NAN, -NAN, INF, -INF, 0.0, -0.0], shape), values)
    return jt.array(values, dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32"])
def test_sorts_and_selections_are_stable(matches_cpu, dtype):
    def program():
        counts = {
            (3, 1): [1],
            (170, 13): [1, 3, 13],
            (2, 300): [16, 300],
            (1, 8300): [5, 2100, 8300],
            (2, 2049): [2049],
        }
        return [
            keys_with_ties(shape, dtype).topk(count, largest=count % 2 == 1)[1]
            for shape in counts
            for count in counts[shape]
        ]

    matches_cpu(program)


def test_compaction(matches_cpu):
    def program():
        x = noise(37, 301)
        return [(x > 1).nonzero(), x[x < 0], x[x > 9], (x[:3] > 0).sort(1)[1], (x.reshape(7, -1) > 0).topk(900)[1]]

    matches_cpu(program)


def compiler_log(nvrtc, source, architecture):
    """What the real NVRTC's assembler says of a kernel."""
    program, log = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 16)
    flags = [f"-arch={architecture}", "-std=c++17", "-fmad=false", "-default-device", "-Xptxas=-v", f"-I{ROOT}"]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*map(str.encode, flags)))
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()
    return log.value.decode()


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_the_kernels_that_need_most_registers_compile_without_spills(gpu, nvidia, architecture):
    nvrtc = ctypes.CDLL(str(nvidia / "cu13/lib/libnvrtc.so.13"))

    def attention(width, dtype):
        inputs = [noise(1, 1, 8 + place, width, dtype=dtype) for place in (0, 1, 1)]
        return with_gradients(jt.attention.scaled_dot_product_attention, *inputs)

    results = [
        noise(9, 8, dtype="bfloat16") @ noise(8, 7, dtype="bfloat16"),
        jt.nn.conv2d(noise(2, 5, 6, 6), noise(7, 5, 3, 3)),
        jt.nn.conv3d(noise(2, 5, 6, 6, 6, dtype="float64"), noise(7, 5, 2, 2, 2, dtype="float64")),
        *attention(256, "float32"),
        *attention(64, "float64"),
        *attention(64, "float32"),
        *attention(128, "bfloat16"),
        noise(99).cumsum(),
        noise(99, dtype="float64").sort()[1],
        (noise(99) > 0).sort()[1],
    ]
    with jt.flag_scope(use_tensorcore=1):
        plan = jt.explain(*results)
    sources = set(re.findall(r'#include "codegen_templates/cuda/heavy/.*?node\.run\(\); }', plan, re.S))
    results.clear()
    assert len(sources) == 20
    for source in sources:
        assert " 0 bytes stack frame, 0 bytes spill stores" in compiler_log(nvrtc, source, architecture), source
