/// The building blocks of the inline float32 functions. Their coefficients are minimax fits, rounded one at a time with
/// the rest fitted again. tests/codegen_templates/math_test.cpp checks their error bounds.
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

}  // namespace jute::kernel
