/// Reductions. Empty `dims` means all axes.
#pragma once

#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// `sum` and `prod` give x's `sum_type`, and `mean` its `float_type`. 16-bit floats are reduced in float32.
Var sum(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var prod(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var mean(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
/// NaN wins, and ties share the gradient. A reduced axis may not be empty.
Var max(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var min(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var any(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var all(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var count_nonzero(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
Var logsumexp(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);

/// `op` is add (sum), multiply (prod), maximum (max), minimum (min), mean, or a logical_ or bitwise_ and, or, xor.
Var reduce(const Var& x, std::string_view op, const Dims& dims = {}, KeepDims keep = KeepDims::no);

Var var(const Var& x, const Dims& dims = {}, bool unbiased = false, KeepDims keep = KeepDims::no);
/// The unbiased standard deviation. Where it is 0, so is its gradient.
Var stddev(const Var& x, const Dims& dims = {}, KeepDims keep = KeepDims::no);
/// The p-norm, for any p. The gradient at 0 is 0. The sum under a root is raised to at least `eps`.
Var norm(const Var& x, double p = 2, const Dims& dims = {-1}, KeepDims keep = KeepDims::no, double eps = 0);

/// Find the first of tied elements, or the first NaN. Without `dim`, x is flattened. The values have a gradient.
Found argmax(const Var& x, std::optional<int> dim, KeepDims keep = KeepDims::no);
Found argmin(const Var& x, std::optional<int> dim, KeepDims keep = KeepDims::no);
/// `op` is max (maximum) or min (minimum).
Found arg_reduce(const Var& x, std::string_view op, std::optional<int> dim, KeepDims keep = KeepDims::no);

}  // namespace jute
