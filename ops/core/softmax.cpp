#include "ops/core/softmax.h"

#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Widens x and subtracts its maximum along `axes`, which keeps exp finite. The shift cancels in a softmax, so it needs
/// no gradient.
Var shifted(const Var& x, Axes axes) {
  const Var wide = cast(x, working_type(x.dtype()));
  return wide - node::reduce(wide.stopped(), Combine::maximum, axes, KeepDims::yes).stopped();
}

Var denominator(const Var& weights, Axes axes, double eps) {
  Var total = node::reduce(weights, Combine::add, axes, KeepDims::yes);
  return eps == 0 ? total : total + eps;
}

}  // namespace

Var softmax_over(const Var& x, Axes axes, double eps) {
  const GraphLock lock;
  const Var weights = exp(shifted(x, axes));
  return cast(weights * reciprocal(denominator(weights, axes, eps)), float_type(x.dtype()));
}

Var log_softmax_over(const Var& x, Axes axes, double eps) {
  const GraphLock lock;
  const Var logits = shifted(x, axes);
  return cast(logits - log(denominator(exp(logits), axes, eps)), float_type(x.dtype()));
}

}  // namespace jute
