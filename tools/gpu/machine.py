"""Prints the versions of jute, the cards and the driver, and of the libraries that a matmul and a convolution load."""

import ctypes
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import jute as jt

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # Of CUdevice_attribute.


def start_gpu() -> None:
    try:
        jt.flags.use_cuda = 1
    except RuntimeError as error:
        sys.exit(str(error))


def load_libraries() -> None:
    """Makes jute load NVRTC, cuBLASLt and cuDNN, where they are present."""
    x = jt.array(np.ones((2, 8, 8, 8), np.float32))
    jt.fetch_sync([x @ x, jt.nn.conv2d(x, x) + 1])


def loaded_file(stem: str) -> Path | None:
    """Returns the file of the library `lib<stem>.so` in this process."""
    files = (Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines())
    return next((file for file in files if file.name.startswith(f"lib{stem}.so")), None)


def queried(function: Callable[..., int], *arguments: int) -> int:
    """Calls a function of the driver that gives a number through its first parameter."""
    result = ctypes.c_uint64()
    if status := function(ctypes.byref(result), *arguments):
        raise RuntimeError(f"{function.__name__} gave status {status}")
    return result.value


def describe_cards() -> None:
    driver = ctypes.CDLL(os.path.join(os.environ.get("JUTE_CUDA_PATH", ""), "libcuda.so.1"))
    for number in range(jt.get_device_count()):
        card, name = queried(driver.cuDeviceGet, number), ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), card)
        major, minor = (queried(driver.cuDeviceGetAttribute, key, card) for key in (CAPABILITY_MAJOR, CAPABILITY_MINOR))
        print(f"GPU {number}: {name.value.decode()}, sm_{major}{minor}")
    version, file = queried(driver.cuDriverGetVersion), loaded_file("cuda")
    # The file's name ends in the driver's release.
    print(f"Driver: for CUDA {version // 1000}.{version % 1000 // 10}" + (f", {file.name}" if file else ""))


def nvrtc_version(library: ctypes.CDLL) -> str:
    major, minor = ctypes.c_int(), ctypes.c_int()
    library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return f"{major.value}.{minor.value}"


def dotted(version: int) -> str:
    return f"{version // 10_000}.{version // 100 % 100}.{version % 100}"


def describe_libraries() -> None:
    libraries: list[tuple[str, str, Callable[[ctypes.CDLL], str]]] = [
        ("NVRTC", "nvrtc", nvrtc_version),
        ("cuBLASLt", "cublasLt", lambda library: dotted(library.cublasLtGetVersion())),
        ("cuDNN", "cudnn", lambda library: dotted(library.cudnnGetVersion())),
    ]
    for title, stem, version in libraries:
        file = loaded_file(stem)
        print(f"{title}: " + (f"{version(ctypes.CDLL(str(file)))}, {file}" if file else "NVIDIA's is not loaded"))


if __name__ == "__main__":
    print(f"jute: {jt.__version__}, {Path(jt.__file__).parent}")
    print(f"Python: {platform.python_version()}, NumPy {np.__version__}, {platform.platform()}, {os.cpu_count()} CPUs")
    start_gpu()
    describe_cards()
    try:
        load_libraries()
    finally:
        describe_libraries()
