/// Powers of floats and of integers.
#pragma once

#include "codegen_templates/cpu/wide.h"

namespace jute::kernel {

extern "C" BinaryRoutine<f32> jute_pow_f32;

JUTE_INLINE F32 pow(F32 base, F32 exponent) {
  const F32 size = __builtin_elementwise_abs(base), half = exponent * 0.5F;
  const Bool is_zero = size == 0.0F, is_whole = __builtin_elementwise_trunc(exponent) == exponent;
  const Bool usual = (is_zero || (size >= 0x1p-126F && size < 0x1p126F)) && (bit_cast<I32>(base) >= 0 || is_whole) &&
                     __builtin_elementwise_abs(exponent) < 0x1p127F;
  // The logarithm of 0 is huge but finite here, so that pow(0, 0) is 1.
  const F32 power = narrow(wide_exp(widen(exponent) * select(is_zero, F64(-1e200), wide_log(size, 0)), 0));
  const F32 result = __builtin_elementwise_trunc(half) == half ? power : __builtin_elementwise_copysign(power, base);
  return or_library(usual, result, jute_pow_f32, base, exponent);
}

JUTE_BINARY_ROUTINE(pow, f64)

/// The power of integers, which wraps on overflow. A negative exponent gives the true power rounded towards zero, and 0
/// for a base of 0.
template <class T>
JUTE_INLINE Vector<T> pow(Vector<T> base, Vector<T> exponent) {
  using V = Vector<T>;
  const V one = splat<V>(1);
  V result = one;
  if constexpr (__is_signed(T)) {
    result = (exponent < V{} && base != one && base != -one) ? V{} : one;
    exponent = exponent < V{} ? exponent & one : exponent;
  }
  for (; any(mask(exponent != V{})); exponent >>= one, base *= base) {
    result = (exponent & one) == one ? result * base : result;
  }
  return result;
}

}  // namespace jute::kernel
