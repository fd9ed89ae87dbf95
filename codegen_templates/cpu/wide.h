/// float32 functions that are evaluated in float64, so that they are within 1 ULP with no correction terms.
#pragma once

#include "codegen_templates/cpu/call.h"
#include "codegen_templates/cpu/polynomial.h"

namespace jute::kernel {

JUTE_INLINE F64 widen(F32 x) { return __builtin_convertvector(x, F64); }
JUTE_INLINE F32 narrow(F64 x) { return __builtin_convertvector(x, F32); }

/// Returns e^x - `less`, accurate enough for a float32 result.
JUTE_INLINE F64 wide_exp(F64 x, f64 less) {
  x = x > 110.0 ? F64(110.0) : x;
  x = x < -110.0 ? F64(-110.0) : x;
  const F64 shifted = fma(x, F64(1 / kWideLn2), F64(kWideRounder + 1023));
  const F64 r = fma(shifted - (kWideRounder + 1023), F64(-kWideLn2), x);
  const F64 scale = bit_cast<F64>(bit_cast<U64>(shifted) << 52);
  const F64 ratio = polynomial(r, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320);
  return fma(scale * r, ratio, scale - less);
}

/// Returns log(x + `more`), where that sum is a positive float32 that is neither denormal nor above 2^126.
JUTE_INLINE F64 wide_log(F32 x, f32 more) {
  // x + more = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const I32 n = (bit_cast<I32>(x + more) - 0x3F3504F3) >> 23;
  const F64 scale = widen(bit_cast<F32>((127 - n) << 23));
  const F64 f = fma(widen(x), scale, fma(scale, F64(more), F64(-1.0)));
  const F64 s = f / (f + 2.0);
  const F64 ratio = polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13);
  return fma(__builtin_convertvector(n, F64), F64(kWideLn2), s * ratio);
}

extern "C" UnaryRoutine<f32> jute_log1p_f32, jute_log2_f32, jute_log10_f32;

JUTE_INLINE F32 expm1(F32 x) { return __builtin_elementwise_copysign(narrow(wide_exp(widen(x), 1)), x); }

JUTE_INLINE F32 log1p(F32 x) {
  const F32 result = __builtin_elementwise_copysign(narrow(wide_log(x, 1)), x);
  return or_library(x > -1.0F && x < 0x1p126F, result, jute_log1p_f32, x);
}

JUTE_INLINE F32 log2(F32 x) {
  return or_library(x >= 0x1p-126F && x < 0x1p126F, narrow(wide_log(x, 0) * (1 / kWideLn2)), jute_log2_f32, x);
}

JUTE_INLINE F32 log10(F32 x) {
  constexpr f64 kLn10 = 2.302585092994046;
  return or_library(x >= 0x1p-126F && x < 0x1p126F, narrow(wide_log(x, 0) * (1 / kLn10)), jute_log10_f32, x);
}

JUTE_UNARY_ROUTINE(expm1, f64)
JUTE_UNARY_ROUTINE(log1p, f64)
JUTE_UNARY_ROUTINE(log2, f64)
JUTE_UNARY_ROUTINE(log10, f64)

}  // namespace jute::kernel
