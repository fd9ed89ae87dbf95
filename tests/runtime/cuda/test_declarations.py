"""jute declares the driver's entry points itself. They must be those of NVIDIA's cuda.h."""

import shutil
import subprocess
from pathlib import Path

COMPILER = shutil.which("c++") or shutil.which("clang++-19")

CHECKS = """
#include <cuda.h>
#include <type_traits>
#include "runtime/cuda/driver_api.h"
using namespace jute::cuda;

// What a type is to the calling convention.
template <class T> struct Abi { using Type = T; };
template <class T> using AbiOf = typename Abi<T>::Type;
template <class T> requires std::is_enum_v<T> && (sizeof(T) == 4) struct Abi<T> { using Type = int; };
template <> struct Abi<CUdeviceptr> { using Type = void*; };
template <> struct Abi<CUDA_KERNEL_NODE_PARAMS> { using Type = KernelLaunch; };
template <class T> struct Abi<T*> { using Type = AbiOf<std::remove_const_t<T>>*; };
template <class R, class... P> struct Abi<R(P...)> { using Type = AbiOf<R>(AbiOf<P>...); };

// Its newer version needs driver 12.8.
#undef cuEventElapsedTime
decltype(cuEventElapsedTime_v2) cuEventElapsedTime;

#define FUNCTION(name, symbol, ...) \\
  static_assert(std::is_same_v<AbiOf<decltype(symbol)>, AbiOf<int(__VA_ARGS__)>>, #symbol); \\
  static_assert(sizeof(#symbol) == sizeof(SPELL(symbol)), "cuda.h has a newer version of " #symbol);
#define SPELL(symbol) #symbol
JUTE_CUDA_DRIVER(FUNCTION)
#define CONSTANT(name, original, value) static_assert(name == original, #original);
JUTE_CUDA_CONSTANTS(CONSTANT)

#define FIELD(ours, theirs) static_assert(offsetof(KernelLaunch, ours) == offsetof(CUDA_KERNEL_NODE_PARAMS, theirs));
FIELD(function, func) FIELD(grid.x, gridDimX) FIELD(grid.z, gridDimZ) FIELD(block.x, blockDimX)
FIELD(shared_bytes, sharedMemBytes) FIELD(parameters, kernelParams) FIELD(extra, extra) FIELD(context, ctx)
static_assert(sizeof(KernelLaunch) == sizeof(CUDA_KERNEL_NODE_PARAMS));
"""


def test_the_declarations_are_those_of_the_toolkit(nvidia):
    includes = [f"-I{nvidia / 'cu13/include'}", f"-I{Path(__file__).parents[3]}"]
    command = [COMPILER, "-std=c++20", "-fsyntax-only", *includes, "-x", "c++", "-"]
    done = subprocess.run(command, input=CHECKS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
