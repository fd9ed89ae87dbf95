/// Scans: running sums, products and extremes along one axis.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// These give x's `sum_type`.
Var cumsum(const Var& x, int dim = -1);
Var cumprod(const Var& x, int dim = -1);

/// Runs `scan`, which is `cumsum` or `cumprod`, with two options. If `exclusive`, each result leaves out its own
/// element, and the first is `neutral`. If `reverse`, the scan runs from the end.
Var scan_with(Var (*scan)(const Var&, int), Scalar neutral, const Var& x, int dim, bool exclusive, bool reverse);

/// Return the running extremes, and the last index at which each was reached. NaN wins. The values have a gradient.
Found cummax(const Var& x, int dim = -1);
Found cummin(const Var& x, int dim = -1);

}  // namespace jute
