/// Bit shifts. As in NumPy, a count that is negative, or at least the width of the type, shifts every bit out.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

template <class T>
JUTE_INLINE Vector<T> left_shift(Vector<T> x, Vector<T> count) {
  constexpr T kLast = (8 * sizeof(T)) - 1;
  return (count & kLast) == count ? x << (count & kLast) : Vector<T>{};
}

template <class T>
JUTE_INLINE Vector<T> right_shift(Vector<T> x, Vector<T> count) {
  constexpr T kLast = (8 * sizeof(T)) - 1;
  const Vector<T> emptied = __is_signed(T) ? x >> kLast : Vector<T>{};
  return (count & kLast) == count ? x >> (count & kLast) : emptied;
}

}  // namespace jute::kernel
