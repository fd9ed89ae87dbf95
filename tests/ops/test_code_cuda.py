"""`jt.code` with `cuda_src`: run under `use_cuda`, and compiled by NVRTC itself from a manifest."""

import os
import subprocess

import numpy as np
import pytest

import jute as jt
from _jute_cache import program

from .support import check, noise, var

SQUARE_ON_CPU = "for (int i = 0; i < out->num; i++) out_p[i] = in0_p[i] * in0_p[i];"
SQUARE = """
    __global__ static void {name}(@ARGS_DEF) {{
        @PRECALC
        for (int c = threadIdx.x; c < in0_shape1; c += blockDim.x) @out(blockIdx.x, c) = {value};
    }}
    {name}<<<in0_shape0, 32>>>(@ARGS);
"""

HEADER = """
    #include <cuda_runtime.h>
    #include <thrust/sort.h>
    #include <vector>
    using namespace std;
    #define INLINE __device__ __forceinline__
    #define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
    #define LAUNCH(kernel, n, ...) kernel<<<blocks_for(n), kThreads, kThreads * sizeof(float)>>>(n, __VA_ARGS__)

    const int kThreads = 64;
    enum class Sign { plus, minus };
    struct Affine {
        float scale;
        double shift;
        __device__ float operator()(float x) const { return fmaf(x, scale, shift) + 0 * threadIdx.x; }
    };
    struct Tables { std::vector<float> weights; };
    inline int blocks_for(int n) { return min((n + kThreads - 1) / kThreads, int(std::vector<int>(2).size())); }
    INLINE float clipped(float x) { return std::max(x, -std::numeric_limits<float>::max()) + 0 * threadIdx.x; }

    namespace {
    template <Sign kSign, class T>
    __global__ void add_up(int n, const T* __restrict__ x, Affine affine, T* total) {
        extern __shared__ float parts[];
        parts[threadIdx.x] = 0;
        EACH(i, n) parts[threadIdx.x] += affine(clipped(x[i]));
        __syncthreads();
        float next = parts[(threadIdx.x + 1) % kThreads];
        atomicAdd(total, kSign == Sign::plus ? next : -next);
    }
    }
    extern "C" __global__ void __launch_bounds__(kThreads) twice(int n, float* x) { EACH(i, n) x[i] *= 2; }
"""

BODY = """
    const Tables tables{{1, 2, 3}};
    float* weights;
    checkCudaErrors(cudaMalloc(&weights, 12));
    cudaMemcpy(weights, tables.weights.data(), 12, cudaMemcpyHostToDevice);
    LAUNCH(twice, 3, weights);
    float last;
    cudaMemcpy(&last, weights + 2, 4, cudaMemcpyDeviceToHost);
    cudaFree(weights);
    cudaMemsetAsync(out_p, 0, out->size);
    LAUNCH(add_up<Sign::plus>, in0->num, in0_p, Affine{last, data["shift"]}, out_p);
    add_up<Sign::minus><<<dim3(1), dim3(kThreads), 256, 0>>>(in0->num, in0_p, {1, 0}, out_p + 1);
"""


SCRATCH = """
    __global__ void reverse(int n, const float* from, float* to) { to[threadIdx.x] = from[n - 1 - threadIdx.x] * GAIN; }
    size_t ticket;
    float* first = (float*)exe.allocator->alloc(in0->size, ticket);
    float* second = (float*)exe.temp_allocator->alloc(1 << 20, ticket);
    reverse<<<1, in0->num>>>(in0->num, in0_p, first);
    reverse<<<1, in0->num>>>(in0->num, first, second);
    exe.allocator->free(first, in0->size, ticket);
    reverse<<<1, in0->num>>>(in0->num, second, out_p);
    ASSERT(exe.allocator->is_cuda() && in0->num < 4);
"""


def reversed_through_scratch(x):
    with jt.flag_scope(nvcc_flags="--extended-lambda -DGAIN=2"):
        header = '#undef out\n#include <executor.h>\n#include "helper_cuda.h"'
        return jt.code(x.shape, x.dtype, [x], ";", cuda_header=header, cuda_src=SCRATCH)


def square(x):
    return jt.code(
        x.shape,
        x.dtype,
        [x],
        cpu_src=SQUARE_ON_CPU,
        cpu_grad_src=["for (int i = 0; i < out->num; i++) out_p[i] = 2 * in0_p[i] * dout_p[i];"],
        cuda_src=SQUARE.format(name="forward", value="@in0(blockIdx.x, c) * @in0(blockIdx.x, c)"),
        cuda_grad_src=[SQUARE.format(name="backward", value="2 * @in0(blockIdx.x, c) * @dout(blockIdx.x, c)")],
    )


def totals(x):
    return jt.code([2], x.dtype, [x], "@out(0) = @out(1) = 0;", cuda_header=HEADER, cuda_src=BODY, data={"shift": 0.5})


def test_kernels_and_their_gradients_run_in_place_of_the_cpus(gpu):
    x = var(noise(3, 50))
    with jt.profile_scope() as report:
        check(square(x + 1), (x.numpy() + 1) ** 2)
    assert sorted(row[0] for row in report[1:]) == ["add: float64[3, 50]", "code: float64[3, 50]"]
    check(jt.grad(square(x), x), 2 * x.numpy())
    assert square(jt.zeros(0, 5)).numpy().shape == (0, 5)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 2e-2)])
def test_a_header_mixes_host_code_with_templates_of_kernels(gpu, dtype, tolerance):
    x = np.abs(noise(200, dtype=dtype))
    check(totals(var(x)), [6 * x.sum(dtype=float) + 100, -x.sum(dtype=float)], dtype, tolerance)


def test_scratch_memory_is_on_the_gpu_and_is_returned(gpu, counting):
    with counting() as counted:
        check(reversed_through_scratch(jt.float32([1, 2, 3])), [24, 16, 8])
        with pytest.raises(RuntimeError, match="cuda_src:10: failed"):
            reversed_through_scratch(jt.ones(4)).sync()
    assert counted["live_bytes"] < 1 << 20
    assert min(jt.flags.cuda_archs) >= 70


def test_cpu_source_and_callbacks_go_through_the_host(gpu):
    x = jt.array([[1.0, 2.0], [3.0, 4.0]]) + 1
    check(jt.code([1], x.dtype, [x], "@out(0) = @in0(1, 0);") + jt.linalg.det(x), 2)


def test_mistakes_on_either_side_have_their_lines(gpu):
    for source, message in [
        ("__global__ void k() {\n\n  lost();\n}\nk<<<1, 1>>>();", r"cuda_src\W3.*lost"),
        ("__global__ void k() {\n\n}\nk<<<1, 1>>>(2);", "cuda_src:4.*too many arguments"),
        ("__global__ void k() {}\nk<<<1, 5000>>>();", "cuLaunchKernel"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            jt.code([1], "float32", cuda_src=source).sync()


@pytest.mark.cpu_only("it records on the CPU what a GPU is to run")
def test_a_recorded_run_prewarms_both_sources(tmp_path, run_python):
    manifest = tmp_path / "model.json"
    with jt.record(manifest):
        x = jt.array(np.ones((2, 3), np.float32))
        jt.sync([jt.grad(square(x), x), totals(x.float16()), reversed_through_scratch(x[0])])

    def prewarm(target):
        command = [program(), "prewarm", manifest, "--target", target, "--cache-dir", tmp_path / "cache"]
        environment = {name: value for name, value in os.environ.items() if name != "JUTE_CUDA_PATH"}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    done = prewarm("native")
    assert done.returncode == 0, done.stderr
    script = f"""
        import jute as jt, numpy as np
        x = jt.array(np.full((7, 9), 3, np.float32))
        print(jt.code(x.shape, x.dtype, [x], {SQUARE_ON_CPU!r}).data[6, 8])
    """
    assert run_python(script, JUTE_CACHE_DIR=str(tmp_path / "cache"), JUTE_FORBID_COMPILE="1").stdout == "9.0\n"

    done = prewarm("sm_80")
    assert done.returncode == 0, done.stderr
