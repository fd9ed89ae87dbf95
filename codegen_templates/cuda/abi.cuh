/// How a kernel is called. Every CUDA source includes this file, and defines one function:
///
///     extern "C" __global__ void __launch_bounds__(256) kernel(const __grid_constant__ Words<12> arguments)
#pragma once

#include "codegen_templates/fault.h"

namespace jute::kernel {

using abi::Fault;

using Int = long long;

/// One argument: an address, a size, or a scalar in its low bytes.
using Word = long long;

/// A kernel's one parameter: the words of its jit::Call.
template <int kCount>
struct Words {
  Word words[kCount];

  __device__ const Word& operator[](int index) const { return words[index]; }
};

}  // namespace jute::kernel

#define JUTE_INLINE __device__ __forceinline__
