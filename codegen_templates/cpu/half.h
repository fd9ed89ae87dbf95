/// float16 and bfloat16. Kernels compute them in F32 vectors, and round after every node whose dtype has 16 bits.
///
/// Converting a float16 may change the bits of a NaN. A kernel in which a bitcast could show that defines
/// JUTE_EXACT_HALVES, which makes loads and stores keep every bit pattern, at the cost of a few instructions.
#pragma once

#include "codegen_templates/cpu/memory.h"

namespace jute::kernel {

#if defined(__F16C__) || defined(__aarch64__)
JUTE_INLINE F32 widen_float16(U16 bits) { return __builtin_convertvector(bit_cast<Vector<_Float16>>(bits), F32); }
JUTE_INLINE U16 nearest_float16(F32 value) { return bit_cast<U16>(__builtin_convertvector(value, Vector<_Float16>)); }
#else
// Scaling by 2^112 converts between the two exponent biases, and handles denormals too.
JUTE_INLINE F32 widen_float16(U16 bits) {
  const U32 wide = __builtin_convertvector(bits, U32);
  const U32 magnitude = (wide & 0x7FFFU) << 13;
  const U32 finite = bit_cast<U32>(bit_cast<F32>(magnitude) * 0x1p112F);
  return bit_cast<F32>((magnitude >= 0x0F800000U ? magnitude | 0x7F800000U : finite) | (wide >> 15 << 31));
}
JUTE_INLINE U16 nearest_float16(F32 value) {
  const U32 bits = bit_cast<U32>(value);
  const F32 magnitude = __builtin_elementwise_abs(value);
  // Adding a number 2^13 times as large rounds away the 13 bits that float16 lacks.
  const F32 large = __builtin_elementwise_max(bit_cast<F32>(bits & 0x7F800000U), F32(0x1p-14F)) * 0x1p13F;
  const U32 finite = bit_cast<U32>(((magnitude + large) - large) * 0x1p-112F) >> 13;
  const U32 other = value == value ? U32(0x7C00U) : U32(0x7E00U);
  return __builtin_convertvector((magnitude < 65520.0F ? finite : other) | (bits >> 31 << 15), U16);
}
#endif

template <>
struct Format<f16> {
  using Bits = u16;

#ifdef JUTE_EXACT_HALVES
  JUTE_INLINE static F32 decode(U16 bits) {
    const U32 wide = __builtin_convertvector(bits, U32);
    const U32 nan = (wide >> 15 << 31) | 0x7F800000U | ((wide & 0x3FFU) << 13);
    return bit_cast<F32>((wide & 0x7FFFU) > 0x7C00U ? nan : bit_cast<U32>(widen_float16(bits)));
  }
  /// Expects a value from `decode` or round_float16.
  JUTE_INLINE static U16 encode(F32 value) {
    const U32 bits = bit_cast<U32>(value);
    const U32 nan = (bits >> 31 << 15) | 0x7C00U | ((bits >> 13) & 0x3FFU);
    return select(mask(value != value), __builtin_convertvector(nan, U16), nearest_float16(value));
  }
#else
  JUTE_INLINE static F32 decode(U16 bits) { return widen_float16(bits); }
  JUTE_INLINE static U16 encode(F32 value) { return nearest_float16(value); }
#endif
};

template <>
struct Format<bf16> {
  using Bits = u16;
  JUTE_INLINE static F32 decode(U16 bits) { return bit_cast<F32>(__builtin_convertvector(bits, U32) << 16); }
  /// Expects a value from round_bfloat16.
  JUTE_INLINE static U16 encode(F32 value) { return __builtin_convertvector(bit_cast<U32>(value) >> 16, U16); }
};

/// Truncates to float32, and sets the last bit if that lost anything. Rounding the result to fewer bits then equals
/// rounding the float64 once.
JUTE_INLINE F32 round_to_odd(F64 x) {
  const F32 nearest = __builtin_convertvector(x, F32);
  const F64 back = __builtin_convertvector(nearest, F64);
  const Bool grew = mask(__builtin_elementwise_abs(back) > __builtin_elementwise_abs(x));
  return bit_cast<F32>((bit_cast<I32>(nearest) + grew) | (mask(back != x) & 1));
}

JUTE_INLINE F32 round_float16(F32 x) { return widen_float16(nearest_float16(x)); }
JUTE_INLINE F32 round_float16(F64 x) { return round_float16(round_to_odd(x)); }

JUTE_INLINE F32 round_bfloat16(F32 x) {
  const U32 bits = bit_cast<U32>(x);
  const U32 nearest_even = bits + 0x7FFFU + ((bits >> 16) & 1U);
  return bit_cast<F32>((x == x ? nearest_even : bits | 0x00400000U) & 0xFFFF0000U);
}
JUTE_INLINE F32 round_bfloat16(F64 x) { return round_bfloat16(round_to_odd(x)); }

}  // namespace jute::kernel
