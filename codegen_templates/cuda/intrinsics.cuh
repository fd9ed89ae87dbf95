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

/// Rounds to the 10 bits of mantissa that tensor cores take, with ties away from 0.
JUTE_INLINE f32 nearest_tf32(f32 value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  u32 bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bit_cast<f32>(bits);
#else
  return value == value ? bit_cast<f32>((bit_cast<u32>(value) + 0x1000U) & ~0x1FFFU) : bit_cast<f32>(0x7FFFE000U);
#endif
}

/// Adds the product of a 16 x 8 and an 8 x 8 matrix of TF32 values to a 16 x 8 matrix. The whole warp must call it, in
/// a block with one axis. With g = lane / 4 and t = lane % 4, a lane holds these (row, column):
///
///     a: (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
///     b: (t, g), (t + 4, g)
///     c: (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
JUTE_INLINE void multiply_fragments(f32& c0, f32& c1, f32& c2, f32& c3, const f32 (&a)[4], const f32 (&b)[2]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
      : "r"(bit_cast<u32>(a[0])), "r"(bit_cast<u32>(a[1])), "r"(bit_cast<u32>(a[2])), "r"(bit_cast<u32>(a[3])),
        "r"(bit_cast<u32>(b[0])), "r"(bit_cast<u32>(b[1])));
#else
  struct Pair {
    f32 first, second;
  };
  // Gives another lane's two values, without the bits that TF32 lacks.
  const auto pair_of = [](int lane, f32 first, f32 second) {
    return bit_cast<Pair>(__shfl_sync(~0U, bit_cast<u64>(Pair{first, second}), lane) & ~0x1FFF'0000'1FFFULL);
  };
  const auto add = [](f32& sum, Pair row, Pair column) {
    sum += (row.first * column.first) + (row.second * column.second);
  };
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (int k = 0; k < 4; ++k) {
    const Pair upper = pair_of((4 * g) + k, a[0], a[2]), lower = pair_of((4 * g) + k, a[1], a[3]);
    const Pair even = pair_of((8 * t) + k, b[0], b[1]), odd = pair_of((8 * t) + 4 + k, b[0], b[1]);
    add(c0, upper, even);
    add(c1, upper, odd);
    add(c2, lower, even);
    add(c3, lower, odd);
  }
#endif
}

/// Returns exp(x) in two instructions. Its relative error is about 2^-22 + 2^-24 |x|, and it gives 0 for a denormal.
JUTE_INLINE f32 quick_exp(f32 x) {
  const f32 power = x * 1.442695041F;
#ifdef __CUDA_ARCH__
  f32 result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
#else
  return power < -126 ? 0 : ::exp2f(power);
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
