/// NumPy's floor division, whose remainder has the divisor's sign. For integers, x // 0 and x % 0 are 0, and the most
/// negative one divided by -1 wraps.
#pragma once

#include "codegen_templates/cpu/call.h"

namespace jute::kernel {

extern "C" BinaryRoutine<f32> jute_fmod_f32;
JUTE_BINARY_ROUTINE(fmod, f64)

/// In float64, a quotient under 2^28 has the right whole part, and the product of that with `b` is exact.
JUTE_INLINE F32 fmod(F32 a, F32 b) {
  const F64 x = __builtin_convertvector(a, F64), y = __builtin_convertvector(b, F64);
  const F32 rest = __builtin_convertvector(x - (__builtin_elementwise_trunc(x / y) * y), F32);
  const Bool is_usual = __builtin_elementwise_abs(a) < __builtin_elementwise_abs(b) * 0x1p28F && rest == rest;
  return or_library(is_usual, __builtin_elementwise_copysign(rest, a), jute_fmod_f32, a, b);
}

/// Returns the floor of a / b, for a divisor that is neither 0 nor -1. Processors have vector division only for floats,
/// and a float quotient with spare bits has the right floor.
template <class T>
JUTE_INLINE Vector<T> integer_quotient(Vector<T> a, Vector<T> b) {
  using V = Vector<T>;
  if constexpr (sizeof(T) <= 2) {
    const F32 quotient = __builtin_convertvector(a, F32) / __builtin_convertvector(b, F32);
    return __builtin_convertvector(__builtin_elementwise_floor(quotient), V);
  } else if constexpr (sizeof(T) == 4) {
    const F64 quotient = __builtin_convertvector(a, F64) / __builtin_convertvector(b, F64);
    return __builtin_convertvector(__builtin_elementwise_floor(quotient), V);
  } else {
    const V cut = a / b;
    return (cut * b != a && (a ^ b) < V{}) ? cut - splat<V>(1) : cut;
  }
}

template <class T>
JUTE_INLINE Vector<T> floor_divide(Vector<T> a, Vector<T> b) {
  using V = Vector<T>;
  if constexpr (__is_integral(T)) {
    const V one = splat<V>(1);
    // Dividing by 0 or by -1 gives the same as multiplying by it.
    const auto is_product = __is_signed(T) ? (b == V{}) | (b == -one) : b == V{};
    return is_product ? a * b : integer_quotient(a, is_product ? one : b);
  } else {
    // a / b may round up to a whole number that the true quotient is just short of, so start from the exact remainder.
    const V rest = fmod(a, b);
    const V nearly_whole = (a - rest) / b;
    const V whole = __builtin_elementwise_roundeven(nearly_whole);
    const V lowered = (rest != V{} && (rest < V{}) != (b < V{})) ? whole - T{1} : whole;
    return b == V{} ? a / b : __builtin_elementwise_copysign(lowered, a / b);
  }
}

template <class T>
JUTE_INLINE Vector<T> mod(Vector<T> a, Vector<T> b) {
  using V = Vector<T>;
  if constexpr (__is_integral(T)) {
    return b == V{} ? V{} : a - (floor_divide(a, b) * b);
  } else {
    const V rest = fmod(a, b);
    return __builtin_elementwise_copysign((rest != V{} && (rest < V{}) != (b < V{})) ? rest + b : rest, b);
  }
}

}  // namespace jute::kernel
