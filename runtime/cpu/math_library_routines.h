/// Turns SLEEF's functions of vectors into the array routines of math_library.h, once for each vector width.
#pragma once

#include <sleef.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "runtime/cpu/math_library.h"

namespace jute {

/// JUTE_SLEEF_SYMBOLS at 256 and 512 bits, for processors of x86-64-v3 and x86-64-v4.
std::span<const KernelSymbol> avx2_sleef_symbols();
std::span<const KernelSymbol> avx512_sleef_symbols();

template <class Result, class First, class... Rest>
First first_parameter(Result (*function)(First, Rest...));

/// Static, so that the linker cannot give one instruction set's copy to the other.
template <auto kVector, auto kScalar, class T, class... Operands>
static void sleef_routine(T* result, const Operands*... operands, std::int64_t count) {
  using Vector = decltype(first_parameter(kVector));
  constexpr std::int64_t kWidth = sizeof(Vector) / sizeof(T);
  const auto apply = [&](std::int64_t start, std::size_t bytes) {
    const auto fetch = [&](const T* operand) {
      Vector v{};
      std::memcpy(&v, operand + start, bytes);
      return v;
    };
    const Vector y = kVector(fetch(operands)...);
    std::memcpy(result + start, &y, bytes);
    // SLEEF gives up on some huge arguments (of sinh, asinh, log1p and fmod, say), always with an infinity or NaN.
    const Vector zeros{}, zero_if_finite = y - y;                         // NOLINT(misc-redundant-expression)
    if (std::memcmp(&zero_if_finite, &zeros, sizeof zeros) == 0) return;  // NOLINT(*-memory-comparison)
    for (std::size_t i = start; i < start + (bytes / sizeof(T)); ++i) {
      if (!__builtin_isfinite(result[i])) result[i] = static_cast<T>(kScalar(operands[i]...));
    }
  };
  std::int64_t done = 0;
  for (; done + kWidth <= count; done += kWidth) apply(done, sizeof(Vector));
  if (done < count) apply(done, (count - done) * sizeof(T));
}

template <auto kVector, double (*kScalar)(double), class T>
static KernelSymbol sleef_symbol(const char* name) {
  return {name, reinterpret_cast<void*>(sleef_routine<kVector, kScalar, T, T>)};
}

template <auto kVector, double (*kScalar)(double, double), class T>
static KernelSymbol sleef_symbol(const char* name) {
  return {name, reinterpret_cast<void*>(sleef_routine<kVector, kScalar, T, T, T>)};
}

}  // namespace jute

// `f` and `d` are the parts of SLEEF's names that give the width, such as f8 and d4.
#define JUTE_SLEEF_F64(name, accuracy, d) sleef_symbol<Sleef_##name##d##accuracy, ::name, double>("jute_" #name "_f64")
#define JUTE_SLEEF_BOTH(name, accuracy, f, d) \
  sleef_symbol<Sleef_##name##f##accuracy, ::name, float>("jute_" #name "_f32"), JUTE_SLEEF_F64(name, accuracy, d)

#define JUTE_SLEEF_SYMBOLS(f, d)                                                                                  \
  JUTE_SLEEF_F64(log, _u10, d), JUTE_SLEEF_F64(tanh, _u10, d), JUTE_SLEEF_F64(erf, _u10, d),                      \
      JUTE_SLEEF_BOTH(expm1, _u10, f, d), JUTE_SLEEF_BOTH(log1p, _u10, f, d), JUTE_SLEEF_BOTH(log2, _u10, f, d),  \
      JUTE_SLEEF_BOTH(log10, _u10, f, d), JUTE_SLEEF_BOTH(sin, _u10, f, d), JUTE_SLEEF_BOTH(cos, _u10, f, d),     \
      JUTE_SLEEF_BOTH(tan, _u10, f, d), JUTE_SLEEF_BOTH(asin, _u10, f, d), JUTE_SLEEF_BOTH(acos, _u10, f, d),     \
      JUTE_SLEEF_F64(atan, _u10, d), JUTE_SLEEF_BOTH(sinh, _u10, f, d), JUTE_SLEEF_BOTH(cosh, _u10, f, d),        \
      JUTE_SLEEF_BOTH(asinh, _u10, f, d), JUTE_SLEEF_BOTH(acosh, _u10, f, d), JUTE_SLEEF_BOTH(atanh, _u10, f, d), \
      JUTE_SLEEF_BOTH(atan2, _u10, f, d), JUTE_SLEEF_BOTH(pow, _u10, f, d), JUTE_SLEEF_BOTH(fmod, , f, d),        \
      JUTE_SLEEF_BOTH(erfc, _u15, f, d), JUTE_SLEEF_BOTH(cbrt, _u10, f, d), JUTE_SLEEF_BOTH(lgamma, _u10, f, d),  \
      JUTE_SLEEF_BOTH(hypot, _u05, f, d)
