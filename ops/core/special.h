/// Special functions. All give floats.
#pragma once

#include <string_view>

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

/// The rarer functions. They run on the host, and their results are stopped.
///
/// As in SciPy: i0, i0e, i1, i1e, j0, j1, k0, k0e, k1, k1e, y0, y1, erfcx and ndtri of x; gammaincc, polygamma and zeta
/// of x and y. Polynomials of x, whose degree is y's whole part: chebyshev_t to chebyshev_w, hermite, hermite_e,
/// laguerre and legendre.
Var special_function(std::string_view name, const Var& x, const Var& y = {});

}  // namespace jute
