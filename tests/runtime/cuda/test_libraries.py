"""cuBLASLt and cuDNN: what jute asks of their stand-ins, and how its declarations compare with the real ones."""

import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
COMPILER = shutil.which("c++") or shutil.which("clang++-19")

PRELUDE = """
import os, pathlib
import numpy as np
import jute as jt

trace = pathlib.Path(os.environ["JUTE_SHIM_TRACE"])

def noise(*shape, dtype="float32"):
    return jt.array(np.random.default_rng(shape).standard_normal(shape).astype(dtype), dtype)

def calls(program, tolerance=1e-4):
    '''Compares the two devices, and gives the libraries' launches.'''
    with jt.flag_scope(use_cuda=0):
        expected = jt.fetch_sync(program())
    trace.touch()
    before = len(trace.read_text().splitlines())
    for got, wanted in zip(jt.fetch_sync(program()), expected, strict=True):
        np.testing.assert_allclose(got, wanted, tolerance, tolerance)
    return [line for line in trace.read_text().splitlines()[before:] if line.startswith(("multiply", "convolve"))]

def convolution(image, weight, dtype="float32", **options):
    x, w = noise(*image, dtype=dtype), noise(*weight, dtype=dtype)
    y = getattr(jt.nn, f"conv{len(image) - 2}d")(x, w, **options)
    return [y, *jt.grad(y * noise(*y.shape, dtype=dtype), [x, w])]
"""


@pytest.fixture
def with_libraries(link_shim, run_python, tmp_path):
    """Runs source where the shim stands for the libraries too, and gives the lines of their trace."""
    link_shim(tmp_path, "libnvrtc.so.13", "libcublasLt.so.13", "libcudnn.so.9")

    def run(source, **environment):
        trace = tmp_path / "trace"
        run_python(
            PRELUDE + textwrap.dedent(source), JUTE_CUDA_PATH=str(tmp_path), JUTE_SHIM_TRACE=str(trace), **environment
        )
        return trace.read_text().splitlines()

    return run


@pytest.mark.shim_only
def test_every_layout_of_a_product_goes_to_cublas_lt(with_libraries):
    with_libraries("""
        def program():
            a, b, heads = noise(3, 6, 8), noise(8, 8), noise(2, 7, 3, 5).transpose(1, 2)
            pairs = [
                (a[0], b), (a, b.T), (b[:, :6], a), (a.transpose(1, 2), a), (b.T, a.transpose(1, 2)),
                (a[:, 1:, 1:6], b[3:, 1:]), (a[0, :1], b), (b, b[:, 3:4]), (b[:, :1], b[:1]), (a[:, 2:3], b),
                (a.flip(0), b[::-1, ::2]), (heads, heads.transpose(2, 3)), (b[:1].broadcast([5, 8]), b),
            ]
            for dtype in ("float16", "bfloat16", "float64"):
                pairs.append((jt.array(np.arange(10).reshape(2, 5), dtype), jt.array(np.eye(5, 6), dtype)))
            return [(left @ right).float64() if left.dtype != "float32" else left @ right for left, right in pairs]

        assert calls(program) == ["multiply"] * 16
    """)


@pytest.mark.shim_only
def test_epilogues_and_tf32(with_libraries):
    with_libraries("""
        def layer(finish):
            return lambda: [finish(noise(2, 5, 8) @ noise(6, 8).T, noise(9)[3:])]

        def keeping_the_product():
            product = noise(5, 8) @ noise(8, 6)
            return [product, product + noise(6)]

        assert calls(layer(lambda y, bias: bias + y)) == ["multiply bias"]
        assert calls(layer(lambda y, bias: jt.nn.relu(y + bias))) == ["multiply"]
        assert calls(layer(lambda y, bias: y + noise(5, 1))) == ["multiply"]
        assert calls(layer(lambda y, bias: y * bias)) == ["multiply"]
        assert calls(keeping_the_product) == ["multiply"]
        jt.flags.use_tensorcore = 1
        assert calls(layer(lambda y, bias: jt.nn.relu(y + bias)), 2e-2) == ["multiply tf32 bias relu"]
        assert calls(layer(lambda y, bias: jt.nn.relu(y)), 2e-2) == ["multiply tf32 relu"]
        assert calls(layer(lambda y, bias: jt.maximum(y, 0.5)), 2e-2) == ["multiply tf32"]
        assert calls(lambda: convolution((1, 2, 4, 4), (3, 2, 2, 2)), 2e-2) == ["convolve tf32"] * 3
    """)


@pytest.mark.shim_only
def test_a_training_step_has_epilogues_too(with_libraries):
    with_libraries("""
        def step():
            layers = [(noise(8, width), noise(width)) for width in (8, 8, 6)]
            x = jt.nn.relu(noise(5, 8) @ layers[0][0] + layers[0][1])
            x = jt.nn.gelu(x @ layers[1][0] + layers[1][1])
            loss = (x @ layers[2][0] + layers[2][1]).sqr().mean()
            return [loss, *jt.grad(loss, [part for layer in layers for part in layer])]

        jt.flags.use_tensorcore = 1
        assert calls(step, 0.3)[0] == "multiply tf32 bias relu"
    """)


TIMED_PRODUCT = "calls(lambda: [noise(256, 256) @ noise(256, 256)], 1e-3)"


@pytest.mark.shim_only
def test_the_first_algorithms_are_timed_once(with_libraries, tmp_path):
    def launches(source, **environment):
        (tmp_path / "trace").unlink(missing_ok=True)
        trace = with_libraries(source, JUTE_CACHE_DIR=str(tmp_path / "cache"), **environment)
        return [line for line in trace if line.startswith("multiply")]

    timing = [name for name in ("multiply", "multiply rank 1", "multiply rank 2") for _ in range(4)]
    assert launches(TIMED_PRODUCT, JUTE_CUDA_TUNE="0") == ["multiply"]
    assert launches(f"{TIMED_PRODUCT}; {TIMED_PRODUCT}") == [*timing, "multiply rank 1", "multiply rank 1"]
    assert launches(TIMED_PRODUCT) == ["multiply rank 1"]
    assert launches(TIMED_PRODUCT, JUTE_SHIM_LIBRARY_VERSION="2") == [*timing, "multiply rank 1"]


LOOP = """
    import ctypes
    count = ctypes.CDLL(os.environ["JUTE_CUDA_PATH"] + "/libcuda.so.1").jute_shim_count

    def loop():
        weight, matrix, results = noise(4, 4, 3, 3), noise(6, 6), []
        for step in range(12):
            before = count(b"plain_launches")
            x = jt.nn.conv2d(noise(2, 4, 6, 6) + step, weight, padding=1)
            y = (x @ matrix).tanh().setitem((0, step % 4), 1.0) @ matrix
            results.append(y.stop_grad().sync())
        global plain_launches
        plain_launches = count(b"plain_launches") - before
        return results

    calls(loop, 1e-3)
    assert (plain_launches == 0) == {is_graph}, plain_launches
    assert (jt.stats()["library_calls"], jt.stats()["library_refusals"]) == (36, 0)
"""


@pytest.mark.shim_only
@pytest.mark.parametrize(
    ("fault", "is_graph"),
    [
        ("", True),
        ("cuStreamBeginCapture:900", False),
        ("cuStreamBeginCapture:900:1", True),
        ("cuGraphExecChildGraphNodeSetParams:910", False),
    ],
)
def test_a_graph_holds_library_calls_or_the_plan_runs_without_one(with_libraries, fault, is_graph):
    with_libraries(LOOP.format(is_graph=is_graph), JUTE_SHIM_FAIL=fault)


@pytest.mark.shim_only
def test_steps_that_take_turns_with_two_sets_of_weights_capture_nothing_anew(with_libraries):
    with_libraries("""
        import ctypes, functools
        count = ctypes.CDLL(os.environ["JUTE_CUDA_PATH"] + "/libcuda.so.1").jute_shim_count
        sets = [[(noise(6, 6) * 0.1 * (k + scale)).sync() for k in range(8)] for scale in (1, 2)]
        for step in range(10):
            before = count(b"captures")
            weights = sets[step % 2]
            expected = functools.reduce(np.matmul, jt.fetch_sync(weights))
            np.testing.assert_allclose(functools.reduce(jt.matmul, weights).numpy(), expected, 1e-3, 1e-3)
            assert count(b"captures") - before == (7 if step in (2, 3) else 0)
    """)


@pytest.mark.shim_only
def test_the_heuristic_runs_once_for_each_problem_and_alignment(with_libraries):
    trace = with_libraries("""
        x, w = noise(5, 16), noise(8, 6)
        for start in range(8):
            columns = slice(start, start + 8)
            np.testing.assert_allclose((x[:, columns] @ w).numpy(), x.numpy()[:, columns] @ w.numpy(), 1e-4)
    """)
    assert (trace.count("advise"), trace.count("multiply")) == (3, 8)


@pytest.mark.shim_only
def test_generated_kernels_run_what_the_libraries_decline(with_libraries):
    source = (
        "assert calls(lambda: [noise(5, 8) @ noise(8, 6) + noise(6), *convolution((1, 2, 4, 4), (3, 2, 2, 2))]) == []"
    )
    assert "advise" in with_libraries(source, JUTE_SHIM_DECLINE="1")


TWO_PRODUCTS = """
    import warnings
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        calls(lambda: [noise(5, 8) @ noise(8, 6)])
        calls(lambda: [(noise(5, 8) @ noise(8, 6)).tanh()])  # Another Plan with the same problem.
    assert (jt.stats()["library_calls"], jt.stats()["library_refusals"]) == {counts}
    assert [str(warning.message).split(",")[0] for warning in caught] == {warnings}
"""


@pytest.mark.shim_only
@pytest.mark.parametrize(
    ("fault", "counts", "warnings", "heuristics"),
    [
        ("", (2, 0), [], 1),
        ("cublasLtMatmulAlgoGetHeuristic:15", (0, 1), [], 1),  # Not supported, which is remembered.
        ("cublasLtMatmulAlgoGetHeuristic:7:2", (1, 1), ["cublasLtMatmulAlgoGetHeuristic failed with status 7"], 3),
        ("cublasLtMatmul:13", (0, 2), ["cublasLtMatmul failed with status 13"], 1),
        ("cublasLtMatmul:13:1", (2, 0), [], 1),  # The next algorithm takes over.
        ("cublasLtCreate:3:1", (2, 0), [], 1),  # The GPU is full until the cache is emptied.
    ],
)
def test_a_librarys_failure_is_counted_and_warns_once(with_libraries, fault, counts, warnings, heuristics):
    trace = with_libraries(TWO_PRODUCTS.format(counts=counts, warnings=warnings), JUTE_SHIM_FAIL=fault)
    assert trace.count("advise") == heuristics


@pytest.mark.shim_only
@pytest.mark.parametrize(
    ("fault", "counts"),
    [("heuristic:3000:1", (3, 0)), ("cudnnBackendExecute:5000:1", (3, 0)), ("cudnnBackendExecute:5000", (0, 3))],
)
def test_cudnn_moves_on_to_the_next_heuristic_and_engine(with_libraries, fault, counts):
    source = f"""
        calls(lambda: convolution((1, 2, 4, 4), (3, 2, 2, 2)))
        assert (jt.stats()["library_calls"], jt.stats()["library_refusals"]) == {counts}
    """
    with_libraries(source, JUTE_SHIM_FAIL=fault)


@pytest.mark.shim_only
@pytest.mark.parametrize(("dtype", "is_limited"), [("float16", True), ("float32", False), ("float64", False)])
def test_only_narrow_products_limit_how_a_sum_is_split(with_libraries, dtype, is_limited):
    trace = with_libraries(f"calls(lambda: [noise(5, 8, dtype={dtype!r}) @ noise(8, 6, dtype={dtype!r})], 1e-2)")
    assert ("limit the reduction schemes" in trace) == is_limited


@pytest.mark.shim_only
def test_the_libraries_can_be_left_unused(with_libraries):
    assert with_libraries("calls(lambda: [noise(5, 8) @ noise(8, 6)])", JUTE_CUDA_GENERATED_ONLY="1") == []


@pytest.mark.shim_only
def test_convolutions_go_to_cudnn(with_libraries, engines_of_real_cudnn):
    with_libraries("""
        uneven = dict(stride=(2, 3), padding=(2, 1), dilation=(1, 2), groups=2)
        for program, tolerance in [
            (lambda: convolution((2, 6, 7, 8), (4, 3, 3, 2), **uneven), 1e-4),
            (lambda: convolution((2, 3, 9), (5, 3, 2), "float64", stride=2, padding=1), 1e-12),
            (lambda: convolution((1, 2, 3, 4, 5), (2, 1, 2, 1, 3), "float16", padding=(0, 1, 1), groups=2), 2e-3),
        ]:
            assert calls(program, tolerance) == ["convolve"] * 3
    """)
    assert sorted(engines_of_real_cudnn()) == ["10"] * 3 + ["11"] * 3 + ["12"] * 3


DECLARATIONS = """
#include <cublasLt.h>
#include <cudnn.h>
#include <nccl.h>
#include <type_traits>
#include "runtime/cuda/libraries/cublas_lt_api.h"
#include "runtime/cuda/libraries/cudnn_api.h"
#include "runtime/cuda/libraries/nccl_api.h"

template <class A, class B>
constexpr bool alike = sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B> &&
                       std::is_floating_point_v<A> == std::is_floating_point_v<B>;
template <class... Ours, class Status, class... Theirs>
constexpr bool matches(Status (*)(Theirs...)) { return alike<int, Status> && (alike<Ours, Theirs> && ...); }

#define CONSTANT(name, original, value) static_assert(name == int{original}, #original);
#define FUNCTION(name, symbol, ...) static_assert(matches<__VA_ARGS__>(symbol), #symbol);
#define FIELD(ours, theirs) static_assert(offsetof(Advice, ours) == offsetof(cublasLtMatmulHeuristicResult_t, theirs));
namespace jute::cuda::lt {
JUTE_CUBLAS_LT_CONSTANTS(CONSTANT)
JUTE_CUBLAS_LT(FUNCTION)
static_assert(sizeof(Advice) == sizeof(cublasLtMatmulHeuristicResult_t));
FIELD(algorithm, algo) FIELD(workspace_bytes, workspaceSize) FIELD(status, state)
}
namespace jute::cuda::dnn {
JUTE_CUDNN_CONSTANTS(CONSTANT)
JUTE_CUDNN(FUNCTION)
}
namespace jute::cuda::nccl {
JUTE_NCCL_CONSTANTS(CONSTANT)
JUTE_NCCL(FUNCTION)
}
"""


def test_the_declarations_match_the_real_headers(nvidia):
    includes = [f"-I{nvidia / wheel}/include" for wheel in ("cu13", "cudnn", "nccl")]
    command = [COMPILER, "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT}", *includes, "-x", "c++", "-"]
    done = subprocess.run(command, input=DECLARATIONS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
