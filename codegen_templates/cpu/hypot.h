/// The length of a vector in the plane, which is also the magnitude of a complex number.
#pragma once

#include "codegen_templates/cpu/wide.h"

namespace jute::kernel {

extern "C" BinaryRoutine<f32> jute_hypot_f32;
extern "C" BinaryRoutine<f64> jute_hypot_f64;

JUTE_INLINE F32 hypot(F32 x, F32 y) {
  // The sum is rounded only once. Its root is taken in float32, which is several times as quick.
  const F32 sum = narrow(fma(widen(x), widen(x), widen(y) * widen(y)));
  const Bool is_usual = sum < 0x1p127F && (sum > 0x1p-126F || (x == 0.0F && y == 0.0F));
  return or_library(is_usual, __builtin_elementwise_sqrt(sum), jute_hypot_f32, x, y);
}

JUTE_INLINE F64 hypot(F64 x, F64 y) {
#if defined(__FMA__) || defined(__aarch64__)
  // Only the smaller square is rounded. The library takes the sums that may have overflowed or lost digits.
  const F64 a = __builtin_elementwise_abs(x), b = __builtin_elementwise_abs(y);
  const F64 larger = a < b ? b : a, smaller = a < b ? a : b;
  const F64 sum = fma(larger, larger, smaller * smaller);
  const Bool is_usual = __builtin_convertvector(sum < 0x1p1000 && (sum > 0x1p-900 || larger == 0.0), Bool);
  return or_library(is_usual, __builtin_elementwise_sqrt(sum), jute_hypot_f64, x, y);
#else
  return call(jute_hypot_f64, x, y);
#endif
}

}  // namespace jute::kernel
