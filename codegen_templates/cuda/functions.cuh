/// The primitives that call CUDA's math library, in its accurate forms.
#pragma once

#include "codegen_templates/cuda/arithmetic.cuh"

#define JUTE_UNARY(name)                               \
  JUTE_INLINE f32 name(f32 x) { return ::name##f(x); } \
  JUTE_INLINE f64 name(f64 x) { return ::name(x); }

#define JUTE_BINARY(name)                                        \
  JUTE_INLINE f32 name(f32 x, f32 y) { return ::name##f(x, y); } \
  JUTE_INLINE f64 name(f64 x, f64 y) { return ::name(x, y); }

namespace jute::kernel {

JUTE_UNARY(floor)
JUTE_UNARY(ceil)
JUTE_UNARY(round)
JUTE_UNARY(rint)
JUTE_UNARY(sqrt)
JUTE_UNARY(cbrt)
JUTE_UNARY(exp)
JUTE_UNARY(expm1)
JUTE_UNARY(log)
JUTE_UNARY(log1p)
JUTE_UNARY(log2)
JUTE_UNARY(log10)
JUTE_UNARY(erf)
JUTE_UNARY(erfc)
JUTE_UNARY(erfinv)
JUTE_UNARY(lgamma)
JUTE_UNARY(sin)
JUTE_UNARY(cos)
JUTE_UNARY(tan)
JUTE_UNARY(asin)
JUTE_UNARY(acos)
JUTE_UNARY(atan)
JUTE_UNARY(sinh)
JUTE_UNARY(cosh)
JUTE_UNARY(tanh)
JUTE_UNARY(asinh)
JUTE_UNARY(acosh)
JUTE_UNARY(atanh)
JUTE_BINARY(atan2)
JUTE_BINARY(copysign)
JUTE_BINARY(fmod)
JUTE_BINARY(hypot)
JUTE_BINARY(pow)

template <class T>
JUTE_INLINE T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

/// The power of integers, which wraps on overflow. A negative exponent gives the true power rounded towards zero, and 0
/// for a base of 0.
template <class T>
JUTE_INLINE T pow(T base, T exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  Unsigned<T> result = 1, square = base;
  for (Unsigned<T> bits = exponent < 0 ? exponent & 1 : exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return T(result);
}

/// NumPy's floor division, whose remainder has the divisor's sign. For integers, x // 0 and x % 0 are 0, and the most
/// negative one divided by -1 wraps.
template <class T>
JUTE_INLINE T floor_divide(T a, T b) {
  if constexpr (kIsFloat<T>) {
    // a / b may round up to a whole number that the true quotient is just short of, so start from the exact remainder.
    const T rest = fmod(a, b);
    const T whole = rint((a - rest) / b);
    return b == 0 ? a / b : copysign(rest != 0 && (rest < 0) != (b < 0) ? whole - 1 : whole, a / b);
  } else {
    if (b == 0 || (kIsSigned<T> && b == T(-1))) return T(wrapping(a) * wrapping(b));
    const T cut = a / b;
    return cut * b != a && (a < 0) != (b < 0) ? cut - 1 : cut;
  }
}

template <class T>
JUTE_INLINE T mod(T a, T b) {
  if constexpr (kIsFloat<T>) {
    const T rest = fmod(a, b);
    return copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
  } else {
    return b == 0 ? T(0) : T(wrapping(a) - (wrapping(floor_divide(a, b)) * wrapping(b)));
  }
}

}  // namespace jute::kernel
