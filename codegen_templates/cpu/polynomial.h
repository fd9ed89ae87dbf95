/// The building blocks of the inline functions. The float32 coefficients are minimax fits, rounded one at a time with
/// the rest fitted again, and the float64 ones are Taylor's. tests/codegen_templates/math_test.cpp checks their error
/// bounds.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

/// Returns first + x * (second + x * ...), by Horner's rule.
template <class V, class... Rest>
JUTE_INLINE V polynomial(V x, Element<V> first, Rest... rest) {
  const Element<V> coefficients[] = {first, rest...};
  V sum = coefficients[sizeof...(rest)];
#pragma unroll
  for (int i = sizeof...(rest) - 1; i >= 0; --i) sum = fma(sum, x, V(coefficients[i]));
  return sum;
}

/// These two clamp in one instruction, and pass a NaN through.
JUTE_INLINE F32 at_most(F32 x, f32 bound) { return bound < x ? F32(bound) : x; }
JUTE_INLINE F32 at_least(F32 x, f32 bound) { return bound > x ? F32(bound) : x; }

/// Returns the float whose exponent field is the low bits of `biased`.
JUTE_INLINE F32 power_of_two(U32 biased) { return bit_cast<F32>(biased << 23); }

/// Adding this rounds a small float to an integer, which then lies in the sum's low bits.
constexpr f32 kRounder = 0x1.8p23F;
constexpr f32 kLog2E = 1.44269502F;
constexpr f32 kLn2 = 0.693147182F;

constexpr f64 kWideRounder = 0x1.8p52;
constexpr f64 kWideLn2 = 0.6931471805599453;
/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr f64 kLn2High = 0x1.62e42feep-1, kLn2Low = 1.9082149292705877e-10;

}  // namespace jute::kernel
