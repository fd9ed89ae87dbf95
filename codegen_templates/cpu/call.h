/// Calls into runtime/cpu/math_library.h, for functions that are too long or too rarely used to inline.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

template <class T>
using UnaryRoutine = void(T* result, const T* x, Int count);

template <class T>
using BinaryRoutine = void(T* result, const T* x, const T* y, Int count);

template <class T>
JUTE_INLINE Vector<T> call(UnaryRoutine<T>* routine, Vector<T> x) {
  Vector<T> result;
  routine(reinterpret_cast<T*>(&result), reinterpret_cast<const T*>(&x), kLanes);
  return result;
}

template <class T>
JUTE_INLINE Vector<T> call(BinaryRoutine<T>* routine, Vector<T> x, Vector<T> y) {
  Vector<T> result;
  routine(reinterpret_cast<T*>(&result), reinterpret_cast<const T*>(&x), reinterpret_cast<const T*>(&y), kLanes);
  return result;
}

/// Returns `result` in the `usual` lanes, and the library's answer in the others. It calls the library only if there
/// are any.
template <class V, class Routine, class... Operands>
JUTE_INLINE V or_library(Bool usual, V result, Routine* routine, Operands... operands) {
  if (any(~usual)) [[unlikely]] {
    result = select(usual, result, call(routine, operands...));
  }
  return result;
}

}  // namespace jute::kernel

/// These define the function `name` for one or for two vectors of `type`.
#define JUTE_UNARY_ROUTINE(name, type)                \
  extern "C" UnaryRoutine<type> jute_##name##_##type; \
  JUTE_INLINE Vector<type> name(Vector<type> x) { return call(jute_##name##_##type, x); }

#define JUTE_BINARY_ROUTINE(name, type)                \
  extern "C" BinaryRoutine<type> jute_##name##_##type; \
  JUTE_INLINE Vector<type> name(Vector<type> x, Vector<type> y) { return call(jute_##name##_##type, x, y); }
