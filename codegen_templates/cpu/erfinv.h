/// The inverse of the error function: inline for float32, and a library call for float64.
#pragma once

#include "codegen_templates/cpu/log.h"
#include "codegen_templates/cpu/wide.h"

namespace jute::kernel {

/// erfinv(x) / x is a smooth function of w = -log(1 - x^2), which is under 16 for every float32 but 1 and -1.
JUTE_INLINE F32 erfinv(F32 x) {
  const F64 w = -log(1.0 - (widen(x) * widen(x)));
  return narrow(widen(x) * polynomial(w - 8.0, 2.661438624, 0.1763573127, -0.005055391617, 0.0002455342543,
                                      -8.925000115e-06, -4.760511033e-07, 1.638510555e-07, -2.246000959e-08,
                                      1.714011153e-09, -6.066125383e-11, 8.610814894e-12, -2.143642886e-13,
                                      -4.630258639e-13, 5.017866095e-14, 3.286477081e-15, -5.293004026e-16,
                                      -6.825706892e-18, 1.744376203e-18));
}

JUTE_UNARY_ROUTINE(erfinv, f64)

}  // namespace jute::kernel
