/// float16 and bfloat16. Kernels compute them as f32, and round after every node whose dtype has 16 bits.
///
/// The hardware's conversions replace a NaN's bits. A kernel in which a bitcast could show that defines
/// JUTE_EXACT_HALVES, which makes loads and stores keep every bit pattern. Values must then be rounded before `encode`.
#pragma once

#include "codegen_templates/cuda/intrinsics.cuh"

namespace jute::kernel {

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

JUTE_INLINE f32 widen_bfloat16(u16 bits) { return bit_cast<f32>(u32{bits} << 16); }

template <>
struct Format<f16> {
  using Value = f32;
#ifdef JUTE_EXACT_HALVES
  static JUTE_INLINE f32 decode(f16 element) {
    const u32 bits = element.bits;
    const u32 nan = (bits >> 15 << 31) | 0x7F800000U | ((bits & 0x3FFU) << 13);
    return (bits & 0x7FFFU) > 0x7C00U ? bit_cast<f32>(nan) : widen_float16(element.bits);
  }
  static JUTE_INLINE f16 encode(f32 value) {
    const u32 bits = bit_cast<u32>(value);
    const u16 nan = (bits >> 31 << 15) | 0x7C00U | ((bits >> 13) & 0x3FFU);
    return {value != value ? nan : nearest_float16(value)};
  }
#else
  static JUTE_INLINE f32 decode(f16 element) { return widen_float16(element.bits); }
  static JUTE_INLINE f16 encode(f32 value) { return {nearest_float16(value)}; }
#endif
};

template <>
struct Format<bf16> {
  using Value = f32;
  static JUTE_INLINE f32 decode(bf16 element) { return widen_bfloat16(element.bits); }
#ifdef JUTE_EXACT_HALVES
  static JUTE_INLINE bf16 encode(f32 value) { return {u16(bit_cast<u32>(value) >> 16)}; }
#else
  static JUTE_INLINE bf16 encode(f32 value) { return {nearest_bfloat16(value)}; }
#endif
};

template <class Half>
JUTE_INLINE f32 round_to(f32 x) {
  if constexpr (kIsSame<Half, f16>) {
    return widen_float16(nearest_float16(x));
  } else {
    return widen_bfloat16(nearest_bfloat16(x));
  }
}

/// Truncates to float32 first, and sets the last bit if that lost anything. Rounding the result then equals rounding
/// `x` once.
template <class Half>
JUTE_INLINE f32 round_to(f64 x) {
  const f32 cut = __double2float_rz(x);
  return round_to<Half>(bit_cast<f32>(bit_cast<u32>(cut) | u32{cut != x}));
}

}  // namespace jute::kernel
