/// The error function: inline for float32, and a library call for float64.
#pragma once

#include "codegen_templates/cpu/call.h"
#include "codegen_templates/cpu/polynomial.h"

namespace jute::kernel {

/// Below 1 it is an odd polynomial. From 1 on, a short polynomial approximates the eighth root of 1 - erf, which saves
/// an exponential.
JUTE_INLINE F32 erf(F32 x) {
  const F32 a = __builtin_elementwise_abs(x);
  const F32 near =
      a * polynomial(a * a, 1.12837911F, -0.376122385F, 0.112794101F, -0.0266878791F, 0.00488872547F, -0.000550834171F);
  const F32 root8 = polynomial(at_most(a, 4.0F), 1.00086057F, -0.145168111F, -0.0612434484F, -0.0115363244F,
                               0.013005713F, -0.00249018962F, 0.000151986562F);
  const F32 root4 = root8 * root8;
  const F32 root2 = root4 * root4;
  return __builtin_elementwise_copysign(a < 1.0F ? near : fma(-root2, root2, F32(1.0F)), x);
}

JUTE_UNARY_ROUTINE(erf, f64)

}  // namespace jute::kernel
