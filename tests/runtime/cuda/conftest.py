"""The driver itself, through which a test can play another library that shares the GPU, and the real cuDNN."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


class Driver:
    """Its functions raise RuntimeError on failure."""

    def __init__(self):
        self._library = ctypes.CDLL(os.path.join(os.environ.get("JUTE_CUDA_PATH", ""), "libcuda.so.1"))

    def __getattr__(self, name):
        def call(*arguments):
            if result := getattr(self._library, name)(*arguments):
                text = ctypes.c_char_p()
                self._library.cuGetErrorString(result, ctypes.byref(text))
                raise RuntimeError(f"{name}: {text.value.decode()}")

        return call

    def make(self, name, *arguments):
        """Calls a function that gives a handle through its first parameter."""
        handle = ctypes.c_void_p()
        getattr(self, name)(ctypes.byref(handle), *arguments)
        return handle

    def read(self, address, dtype, count, stream=None):
        array = np.empty(count, dtype)
        self.cuMemcpyDtoHAsync_v2(ctypes.c_void_p(array.ctypes.data), address, ctypes.c_size_t(array.nbytes), stream)
        self.cuStreamSynchronize(stream)
        return array


@pytest.fixture
def driver(gpu):
    """With the first GPU's context current."""
    driver = Driver()
    driver.cuCtxPushCurrent_v2(driver.make("cuDevicePrimaryCtxRetain", 0))
    yield driver
    driver.make("cuCtxPopCurrent_v2")


@pytest.fixture
def engines_of_real_cudnn(nvidia, tmp_path):
    """Gives the kinds of the operations in the file `trace` that the real cuDNN accepts and has an engine for."""
    command = [sys.executable, Path(__file__).with_name("real_cudnn.py"), nvidia / "cudnn/lib", "trace"]
    return lambda: subprocess.check_output(command, cwd=tmp_path, text=True).split()
