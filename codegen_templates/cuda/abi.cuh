/// How a kernel is called. Every CUDA source includes this file, and defines one function:
///
///     extern "C" __global__ void __launch_bounds__(256) kernel(const __grid_constant__ Words<12> arguments)
#pragma once

namespace jute::kernel {

using Int = long long;

/// One argument: an address, a size, or a scalar in its low bytes.
using Word = long long;

/// A kernel's one parameter: the words of its jit::Call.
template <int kCount>
struct Words {
  Word words[kCount];

  __device__ const Word& operator[](int index) const { return words[index]; }
};

/// Where a checked_index node reports an index out of range. It must match Fault in cpu/abi.h, which the runtime reads
/// it as. It starts zeroed. Of several bad indices, any one may be reported.
struct Fault {
  Int raised, index, size;
};

}  // namespace jute::kernel

#define JUTE_INLINE __device__ __forceinline__
