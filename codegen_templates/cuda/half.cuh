/// float16 and bfloat16. Kernels compute them as f32, and round after every node whose dtype has 16 bits.
#pragma once

#include "codegen_templates/cuda/intrinsics.cuh"

namespace jute::kernel {

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <>
struct Format<f16> {
  using Value = f32;
  static JUTE_INLINE f32 decode(f16 element) { return widen_float16(element.bits); }
  static JUTE_INLINE f16 encode(f32 value) { return {nearest_float16(value)}; }
};

template <>
struct Format<bf16> {
  using Value = f32;
  static JUTE_INLINE f32 decode(bf16 element) { return bit_cast<f32>(u32{element.bits} << 16); }
  static JUTE_INLINE bf16 encode(f32 value) { return {nearest_bfloat16(value)}; }
};

template <class Half>
JUTE_INLINE f32 round_to(f32 x) {
  return decode(encode<Half>(x));
}

/// Truncates to float32 first, and sets the last bit if that lost anything. Rounding the result then equals rounding
/// `x` once.
template <class Half>
JUTE_INLINE f32 round_to(f64 x) {
  const f32 cut = __double2float_rz(x);
  return round_to<Half>(bit_cast<f32>(bit_cast<u32>(cut) | u32{cut != x}));
}

}  // namespace jute::kernel
