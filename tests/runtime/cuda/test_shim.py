"""The shim is the evidence for the CUDA back end, so it must object to what a GPU would."""

import ctypes
import os
import signal

import numpy as np
import pytest

import jute as jt

pytestmark = [pytest.mark.shim_only, pytest.mark.usefixtures("gpu")]

KERNELS = """
extern "C" __global__ void cooperate(int* out) {
  __shared__ int sums[2];
  extern __shared__ int turned[];
  int sum = threadIdx.x;
  for (int flips = 16; flips > 0; flips /= 2) sum += __shfl_xor_sync(~0U, sum, flips);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  turned[63 - threadIdx.x] = __popc(__ballot_sync(~0U, threadIdx.x % 4 == 0)) + __shfl_up_sync(~0U, threadIdx.x, 1);
  __syncthreads();
  atomicAdd(out + threadIdx.x, turned[threadIdx.x] + sums[0] + sums[1]);
}
extern "C" __global__ void overrun(int* out) { out[threadIdx.x + 1] = 0; }
extern "C" __global__ void underrun(int* out) { out[0] = out[-1]; }
extern "C" __global__ void misalign(int* out) { *(int4*)out = *reinterpret_cast<int4*>(out + 2); }
extern "C" __global__ void stray(int* out) { out[0] = *(int*)4096; }
extern "C" __global__ void overrun_shared(int* out) { extern __shared__ int turned[]; turned[threadIdx.x + 1] = 0; }
extern "C" __global__ void race(int* out) {
  extern __shared__ int turned[];
  turned[threadIdx.x] = 1;
  out[threadIdx.x] = turned[threadIdx.x ^ 1];
}
extern "C" __global__ void diverge(int* out) {
  if (threadIdx.x < 32) __syncthreads();
  else __syncthreads();
}
extern "C" __global__ void desert(int* out) { if (threadIdx.x < 63) __syncthreads(); }
extern "C" __global__ void deadlock(int* out) { if (threadIdx.x % 32 == 0) __syncwarp(); __syncthreads(); }
extern "C" __global__ void __launch_bounds__(32) bounded(int* out) {}
"""


@pytest.fixture(scope="module")
def cubins():
    return {}


@pytest.fixture
def launch(driver, cubins):
    """Runs two blocks of a kernel on 64 zeroed integers, and gives those."""
    if not cubins:
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        driver.nvrtcCreateProgram(ctypes.byref(program), KERNELS.encode(), b"", 0, None, None)
        driver.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_90"))
        driver.nvrtcGetCUBINSize(program, ctypes.byref(size))
        cubins["all"] = ctypes.create_string_buffer(size.value)
        driver.nvrtcGetCUBIN(program, cubins["all"])
    module = driver.make("cuModuleLoadData", cubins["all"])

    def run(name, threads=64, shared_bytes=256):
        out = driver.make("cuMemAlloc_v2", ctypes.c_size_t(256))
        driver.cuMemsetD8Async(out, 0, ctypes.c_size_t(256), None)
        function = driver.make("cuModuleGetFunction", module, name.encode())
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(out))
        driver.cuLaunchKernel(function, 2, 1, 1, threads, 1, 1, shared_bytes, None, parameters, None)
        return driver.read(out, np.int32, 64)

    return run


def test_barriers_shuffles_shared_memory_and_atomics_work(launch):
    threads = np.arange(64)
    turned = (8 + threads - (threads % 32 > 0))[::-1]
    np.testing.assert_array_equal(launch("cooperate"), 2 * (turned + threads.sum()))


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        ("overrun", "store of 4 bytes .* outside this device's blocks, in thread 63"),
        ("underrun", "load of 4 bytes .* outside this device's blocks"),
        ("misalign", "misaligned"),
        ("stray", "no memory of the device"),
        ("overrun_shared", "no memory of the device"),
        ("race", "races"),
        ("diverge", "different barriers"),
        ("desert", "never reach"),
        ("deadlock", "wait for each other"),
        ("bounded", "launch bounds"),
    ],
)
def test_a_faulty_kernel_is_an_error(launch, kernel, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        launch(kernel)


def test_launch_limits_hold(launch):
    with pytest.raises(RuntimeError, match="too large"):
        launch("cooperate", threads=1025)
    with pytest.raises(RuntimeError, match="shared memory"):
        launch("cooperate", shared_bytes=48 * 1024)


def test_fresh_memory_is_poisoned(driver):
    assert np.isnan(driver.read(driver.make("cuMemAlloc_v2", ctypes.c_size_t(16)), np.float32, 4)).all()


def test_nothing_runs_before_a_wait(driver):
    block = driver.make("cuMemAlloc_v2", ctypes.c_size_t(4))
    pinned = driver.make("cuMemHostAlloc", ctypes.c_size_t(4), 0)
    driver.cuMemsetD8Async(block, 1, ctypes.c_size_t(4), None)
    driver.cuMemcpyDtoHAsync_v2(pinned, block, ctypes.c_size_t(4), None)
    assert ctypes.string_at(pinned, 4) == b"\0\0\0\0"
    driver.cuStreamSynchronize(None)
    assert ctypes.string_at(pinned, 4) == b"\1\1\1\1"


def test_a_call_needs_a_context(driver):
    (jt.ones(1) + 1).sync(True)  # jute leaves none behind.
    context = driver.make("cuCtxPopCurrent_v2")
    with pytest.raises(RuntimeError, match="no current context"):
        driver.make("cuMemAlloc_v2", ctypes.c_size_t(4))
    driver.cuCtxPushCurrent_v2(context)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_host_cannot_touch_the_devices_memory(driver):
    block = driver.make("cuMemAlloc_v2", ctypes.c_size_t(4))
    driver.read(block, np.int32, 1)
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        ctypes.string_at(block, 4)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV
