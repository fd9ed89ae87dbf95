/// The logistic function.
#pragma once

#include "codegen_templates/cpu/exp.h"

namespace jute::kernel {

/// Gives 0 below -88.3, where the true value is a denormal.
JUTE_INLINE F32 sigmoid(F32 x) {
  const Exponential e = split_exp(-at_least(at_most(x, 88.0F), -89.0F), 127.0F);
  return 1.0F / fma(e.mantissa, power_of_two(e.biased), F32(1.0F));
}

JUTE_INLINE F64 sigmoid(F64 x) { return 1.0 / (1.0 + exp(-x)); }

}  // namespace jute::kernel
