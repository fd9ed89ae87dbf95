#pragma once

#include "codegen_templates/cpu/call.h"

namespace jute::kernel {

extern "C" UnaryRoutine<f32> jute_sin_f32, jute_cos_f32;

/// sin(x + kQuarters * pi/2), worked in float64, which needs none of the corrections that float32 would. Huge
/// arguments go to `routine`.
template <int kQuarters>
JUTE_INLINE F32 shifted_sine(F32 x, UnaryRoutine<f32>* routine) {
  constexpr f64 kRounder = 0x1.8p52;
  constexpr f64 kInversePi = 0.3183098861837907;
  const F64 wide = __builtin_convertvector(x, F64);
  const F64 shifted = fma(wide, F64(kInversePi), F64(0.5 * kQuarters)) + kRounder;
  const F64 half_turns = shifted - kRounder - (0.5 * kQuarters);
  // pi in two parts, the first so short that its product is exact.
  const F64 r = fma(half_turns, F64(-1.2154201013012384e-10), fma(half_turns, F64(-0x1.921fb544p1), wide));
  const F64 square = r * r;
  F64 ratio = fma(square, F64(2.6057502737555915e-6), F64(-1.9809589923057728e-4));
  ratio = fma(square, fma(square, ratio, F64(8.33306608046549e-3)), F64(-0.1666665954449415));
  const U64 sine = bit_cast<U64>(r * fma(square, ratio, F64(1.0))) ^ (bit_cast<U64>(shifted) << 63);
  const F32 result = __builtin_convertvector(bit_cast<F64>(sine), F32);
  const Bool is_huge = mask(__builtin_elementwise_abs(x) >= 0x1p20F);
  return any(is_huge) ? select(is_huge, call(routine, x), result) : result;
}

JUTE_INLINE F32 sin(F32 x) { return shifted_sine<0>(x, jute_sin_f32); }
JUTE_INLINE F32 cos(F32 x) { return shifted_sine<1>(x, jute_cos_f32); }

JUTE_UNARY_ROUTINE(sin, f64)
JUTE_UNARY_ROUTINE(cos, f64)

}  // namespace jute::kernel
