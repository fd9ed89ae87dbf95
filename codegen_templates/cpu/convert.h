/// Conversions between vectors of numbers, with the same result on every target.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

/// Converts floats to integers, rounding towards zero. NaN gives 0, and a value out of range gives the nearest integer
/// in range.
template <class T, class F>
JUTE_INLINE Vector<T> saturate(Vector<F> x) {
  constexpr int kValueBits = (8 * sizeof(T)) - (__is_signed(T) ? 1 : 0);
  constexpr T kLargest = ~u64{0} >> (64 - kValueBits);
  constexpr F kLimit = F{2} * static_cast<F>(u64{1} << (kValueBits - 1));
  constexpr F kSmallest = __is_signed(T) ? -kLimit : F{0};
  const Vector<F> raised = x < kSmallest ? Vector<F>(kSmallest) : x;
  const Vector<T> cut = __builtin_convertvector(x < kLimit ? raised : Vector<F>{}, Vector<T>);
  return select(mask(x >= kLimit), Vector<T>(kLargest), cut);
}

/// Converts to the vector type To. Integers wrap. Floats saturate at 32 or 64 bits; for a narrower integer they
/// saturate to int32 and then wrap, which is what NumPy and PyTorch do with -1.0 or 300.0 as a uint8.
template <class To, class From>
JUTE_INLINE To convert(Vector<From> v) {
  using T = Element<To>;
  if constexpr (__is_integral(From) || __is_floating_point(T)) {
    return __builtin_convertvector(v, To);
  } else if constexpr (sizeof(T) < 4) {
    return __builtin_convertvector(saturate<i32>(v), To);
  } else {
    return saturate<T>(v);
  }
}

template <class To>
JUTE_INLINE To from_bool(Bool v) {
  return select(v, splat<To>(1), To{});
}

}  // namespace jute::kernel
