/// All inline PTX. Each use has a plain C++ alternative, for older architectures and for running kernels on a CPU.
#pragma once

#include "codegen_templates/cuda/scalar.cuh"

namespace jute::kernel {

/// Returns the block's dynamic shared memory.
JUTE_INLINE char* shared_memory() {
  extern __shared__ __align__(16) char shared_bytes[];
  return shared_bytes;
}

JUTE_INLINE f32 widen_float16(u16 bits) {
#ifdef __CUDA_ARCH__
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return bit_cast<_Float16>(bits);
#endif
}

JUTE_INLINE u16 nearest_float16(f32 value) {
#ifdef __CUDA_ARCH__
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  return bit_cast<u16>(static_cast<_Float16>(value));
#endif
}

JUTE_INLINE u16 nearest_bfloat16(f32 value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const u32 bits = bit_cast<u32>(value);
  return value == value ? (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16 : 0x7FFFU;
#endif
}

/// These two return NaN if either operand is NaN.
JUTE_INLINE f32 maximum(f32 a, f32 b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  f32 larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
  return larger;
#else
  return b > a || b != b ? b : a;
#endif
}

JUTE_INLINE f32 minimum(f32 a, f32 b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  f32 smaller;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(smaller) : "f"(a), "f"(b));
  return smaller;
#else
  return b < a || b != b ? b : a;
#endif
}

/// Prefetches a line of global memory into the L2 cache. The address need not be valid.
JUTE_INLINE void prefetch([[maybe_unused]] const char* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
#endif
}

/// Adds to four neighbours in global memory, aligned to 16 bytes. Each addition is atomic.
JUTE_INLINE void atomic_add_four(f32* first, f32 a, f32 b, f32 c, f32 d) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(__cvta_generic_to_global(first)), "f"(a), "f"(b), "f"(c), "f"(d)
               : "memory");
#else
  atomicAdd(first, a);
  atomicAdd(first + 1, b);
  atomicAdd(first + 2, c);
  atomicAdd(first + 3, d);
#endif
}

}  // namespace jute::kernel
