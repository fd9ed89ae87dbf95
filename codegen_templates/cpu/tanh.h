/// The hyperbolic tangent: inline for float32, and a library call for float64.
#pragma once

#include "codegen_templates/cpu/call.h"
#include "codegen_templates/cpu/polynomial.h"

namespace jute::kernel {

/// With h(a) = (e^2a - 1) / 2, tanh a = h / (h + 1). That form has no cancellation near 0, and reaches exactly 1.
JUTE_INLINE F32 tanh(F32 x) {
  const F32 a = at_most(__builtin_elementwise_abs(x), 10.0F);
  const F32 shifted = fma(a, F32(2 * kLog2E), F32(kRounder + 127));
  const F32 r = fma(shifted - (kRounder + 127), F32(-kLn2 / 2), a);
  const F32 h_of_r = fma(r * r, polynomial(r, 0.99999994F, 0.666661859F, 0.333339453F, 0.13386023F, 0.0443874188F), r);
  const F32 scale = power_of_two(bit_cast<U32>(shifted));
  const F32 h = fma(scale, h_of_r, fma(scale, F32(0.5F), F32(-0.5F)));
  return __builtin_elementwise_copysign(h / (h + 1.0F), x);
}

JUTE_UNARY_ROUTINE(tanh, f64)

}  // namespace jute::kernel
