/// Sine, cosine, tangent and its inverse. Huge arguments go to the library.
#pragma once

#include "codegen_templates/cpu/wide.h"

namespace jute::kernel {

/// Returns sin(x + kQuarters * pi/2), for |x| below 2^20, accurate enough for a float32 result.
template <int kQuarters>
JUTE_INLINE F64 wide_sine(F64 x) {
  constexpr f64 kInversePi = 0.3183098861837907;
  const F64 shifted = fma(x, F64(kInversePi), F64(0.5 * kQuarters)) + kWideRounder;
  const F64 half_turns = shifted - kWideRounder - (0.5 * kQuarters);
  // pi is split in two parts. The first has so few bits that its product is exact.
  const F64 r = fma(half_turns, F64(-1.2154201013012384e-10), fma(half_turns, F64(-0x1.921fb544p1), x));
  const F64 ratio =
      polynomial(r * r, 1.0, -0.1666665954449415, 8.33306608046549e-3, -1.9809589923057728e-4, 2.6057502737555915e-6);
  return bit_cast<F64>(bit_cast<U64>(r * ratio) ^ (bit_cast<U64>(shifted) << 63));
}

extern "C" UnaryRoutine<f32> jute_sin_f32, jute_cos_f32, jute_tan_f32;
extern "C" UnaryRoutine<f64> jute_sin_f64, jute_cos_f64;
extern "C" BinaryRoutine<f32> jute_atan2_f32;

JUTE_INLINE F32 sin(F32 x) {
  return or_library(__builtin_elementwise_abs(x) < 0x1p20F, narrow(wide_sine<0>(widen(x))), jute_sin_f32, x);
}

JUTE_INLINE F32 cos(F32 x) {
  return or_library(__builtin_elementwise_abs(x) < 0x1p20F, narrow(wide_sine<1>(widen(x))), jute_cos_f32, x);
}

JUTE_INLINE F32 tan(F32 x) {
  const F32 result = narrow(wide_sine<0>(widen(x)) / wide_sine<1>(widen(x)));
  return or_library(__builtin_elementwise_abs(x) < 0x1p20F, result, jute_tan_f32, x);
}

JUTE_INLINE F32 atan2(F32 y, F32 x) {
  constexpr f64 kPi = 3.141592653589793;
  const F32 a = __builtin_elementwise_abs(y), b = __builtin_elementwise_abs(x);
  const F64 t = widen(a < b ? a : b) / widen(a < b ? b : a);
  F64 angle = t * polynomial(t * t, 0.9999999973, -0.3333327779, 0.1999811347, -0.1426039479, 0.1093423498,
                             -0.083550684, 0.0571784563, -0.0304383111, 0.0105330821, -0.0017111374);
  angle = select(a < b, angle, (kPi / 2) - angle);
  const F32 result = __builtin_elementwise_copysign(narrow(select(x < 0.0F, kPi - angle, angle)), y);
  return or_library(a + b > 0.0F && a + b < 0x1p127F, result, jute_atan2_f32, y, x);
}

JUTE_INLINE F32 atan(F32 x) { return atan2(x, F32(1.0F)); }

/// Returns sin(x + kQuarters * pi/2) within 1 ULP.
template <int kQuarters>
JUTE_INLINE F64 sine(F64 x, UnaryRoutine<f64>* routine) {
#if defined(__FMA__) || defined(__aarch64__)
  // pi/2 is split in three parts. x less n quarter turns is r + low, and the first difference is exact.
  constexpr f64 kHalfPi[] = {1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33};
  const F64 shifted = fma(x, F64(1 / kHalfPi[0]), F64(kWideRounder)), n = shifted - kWideRounder;
  const F64 rough = fma(n, F64(-kHalfPi[0]), x), middle = n * kHalfPi[1], r = rough - middle;
  // `low` has the rounding errors of r and of `middle`, which matter where x is nearly a multiple of pi/2.
  const F64 low = fma(n, F64(-kHalfPi[2]), ((rough - r) - middle) - fma(n, F64(kHalfPi[1]), -middle));
  const F64 z = r * r, near_one = fma(z, F64(-0.5), F64(1.0));
  const F64 odd = polynomial(z, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800,
                             -1.0 / 1307674368000, 1.0 / 355687428096000);
  const F64 even = polynomial(z, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800, 1.0 / 479001600, -1.0 / 87178291200,
                              1.0 / 20922789888000);
  const F64 sine_of_r = r + fma(r * z, odd, low * near_one);
  const F64 cosine_of_r = near_one + (fma(r * -0.5, r, 1.0 - near_one) + fma(z * z, even, -r * low));
  const U64 quarters = bit_cast<U64>(shifted) + kQuarters;
  const F64 result =
      bit_cast<F64>(bit_cast<U64>((quarters & 1) != 0 ? cosine_of_r : sine_of_r) ^ (quarters >> 1 << 63));
  const Bool is_usual = __builtin_convertvector(__builtin_elementwise_abs(x) < 0x1p20, Bool);
  return or_library(is_usual, kQuarters == 0 ? (x == 0.0 ? x : result) : result, routine, x);
#else
  return call(routine, x);
#endif
}

JUTE_INLINE F64 sin(F64 x) { return sine<0>(x, jute_sin_f64); }
JUTE_INLINE F64 cos(F64 x) { return sine<1>(x, jute_cos_f64); }
JUTE_UNARY_ROUTINE(tan, f64)
JUTE_UNARY_ROUTINE(atan, f64)
JUTE_BINARY_ROUTINE(atan2, f64)

}  // namespace jute::kernel
