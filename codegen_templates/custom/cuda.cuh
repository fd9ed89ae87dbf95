/// The prelude of the user's CUDA source, for both its host part and its device part.
#pragma once

#ifdef JUTE_ON_DEVICE
// clang-format off
#include "codegen_templates/custom/types.h"
#include "codegen_templates/custom/basics.h"
// clang-format on
#else
#include "codegen_templates/custom/cuda_runtime.cuh"
#endif

using half = float16;
using __half = float16;
using __nv_bfloat16 = bfloat16;
inline float __half2float(float16 x) { return x; }
inline float16 __float2half(float x) { return x; }
inline float __bfloat162float(bfloat16 x) { return x; }
inline bfloat16 __float2bfloat16(float x) { return x; }

#ifdef JUTE_ON_DEVICE
template <int kExponentBits>
__device__ float atomicAdd(jute::Narrow<kExponentBits>* cell, float amount) {
  const size_t address = reinterpret_cast<size_t>(cell);
  unsigned* const word = reinterpret_cast<unsigned*>(address & ~size_t{3});
  const unsigned shift = (address & 2) * 8;
  jute::Narrow<kExponentBits> old;
  for (unsigned seen = *word, expected = ~seen; seen != expected;) {
    expected = seen;
    old.bits = seen >> shift;
    const unsigned sum = old.encoded(old + amount);
    seen = atomicCAS(word, expected, (expected & ~(0xffffU << shift)) | (sum << shift));
  }
  return old;
}
#endif
