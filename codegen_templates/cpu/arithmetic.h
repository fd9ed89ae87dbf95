/// abs, sqrt, maximum and minimum of vectors. The other simple primitives are C++ operators.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

/// The most negative integer stays as it is.
template <class T, int N>
JUTE_INLINE Vector<T, N> abs(Vector<T, N> x) {
  if constexpr (__is_unsigned(T)) {
    return x;
  } else {
    return __builtin_elementwise_abs(x);
  }
}

template <class V>
JUTE_INLINE V sqrt(V x) {
  return __builtin_elementwise_sqrt(x);
}

/// Returns `value`, but NaN wherever `source` is NaN. It relies on a lane of all ones being a NaN.
template <class V>
JUTE_INLINE V with_nan_of(V source, V value) {
  const auto is_nan = source != source;
  return bit_cast<V>(bit_cast<decltype(source != source)>(value) | is_nan);
}

// These two return NaN if either operand is NaN. The comparison already passes on a NaN in `a`, so only `b` is tested.
// That is the cheaper choice: `b` is often a constant, and in a reduction `a` is the total that each step waits for.
template <class T, int N>
JUTE_INLINE Vector<T, N> maximum(Vector<T, N> a, Vector<T, N> b) {
  if constexpr (__is_integral(T)) {
    return __builtin_elementwise_max(a, b);
  } else {
    return with_nan_of(b, b > a ? b : a);
  }
}

template <class T, int N>
JUTE_INLINE Vector<T, N> minimum(Vector<T, N> a, Vector<T, N> b) {
  if constexpr (__is_integral(T)) {
    return __builtin_elementwise_min(a, b);
  } else {
    return with_nan_of(b, b < a ? b : a);
  }
}

}  // namespace jute::kernel
