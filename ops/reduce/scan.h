/// Running combinations along one axis. ops/reduce/reduce.h declares `cumsum` and `cumprod`.
#pragma once

#include "jit/ir/operation.h"
#include "ops/base/operand.h"

namespace jute {

/// Each element of x combined with all before it along `axis`, which is not negative. The dtype stays, and bools take
/// only a bitwise `combine`. Sums, products and extremes have gradients.
Var scanned(const Var& x, int axis, Combine combine);
/// The same with all after it.
Var scanned_backwards(const Var& x, int axis, Combine combine);

/// The running extremes, and the last place of each. NaN wins. The values have a gradient.
Found cummax(const Var& x, int dim = -1);
Found cummin(const Var& x, int dim = -1);

}  // namespace jute
