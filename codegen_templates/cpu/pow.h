#pragma once

#include "codegen_templates/cpu/call.h"

namespace jute::kernel {

JUTE_BINARY_ROUTINE(pow, f32)
JUTE_BINARY_ROUTINE(pow, f64)

/// Integers, wrapping. A negative exponent gives the true power cut towards zero, and 0 for a base of 0.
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
