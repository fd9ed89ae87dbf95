/// Special functions. All give floats.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// 1 - erf(x), accurate where that is small.
Var erfc(const Var& x);
Var cbrt(const Var& x);
/// log |Γ(x)|, and its derivative.
Var lgamma(const Var& x);
Var digamma(const Var& x);

/// The regularised lower incomplete gamma function P(alpha, x). Eigen computes it on the host.
Var igamma(const Operand& alpha, const Operand& x);
/// The derivative in `alpha` of a `sample` of the gamma distribution, at a fixed quantile. It runs on the host, and has
/// no gradient of its own.
Var gamma_sample_slope(const Var& alpha, const Var& sample);

}  // namespace jute
