/// The mathematics of softmax, for attention and for the public operators of ops/nn/activation.h.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// Both compute in at least float32. `eps` is added to the denominator, once the maximum has been subtracted.
Var softmax_over(const Var& x, Axes axes, double eps = 0);
Var log_softmax_over(const Var& x, Axes axes, double eps = 0);

}  // namespace jute
