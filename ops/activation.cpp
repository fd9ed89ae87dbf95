#include "ops/activation.h"

#include <numbers>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/nodes.h"
#include "ops/promotion.h"
#include "ops/random.h"
#include "runtime/lock.h"

namespace jute {
namespace {

/// `function` of x, computed in at least float32.
template <class Function>
Var widened(const Var& x, Function function) {
  const GraphLock lock;
  return cast(function(cast(x, working_type(x.dtype()))), float_type(x.dtype()));
}

/// It reads the result, which the next layer keeps anyway, so that the operand need not be stored.
Var relu_gradient(const Backward& node, int position) {
  return position == 0 ? where(node.result() > 0, node.upstream(), 0) : Var{};
}

/// log(1 + exp(x)), which neither overflows nor loses a small result. Both sides of 0 have the right derivatives.
Var log_one_plus_exp(const Var& x) {
  const Var positive = x > 0;
  return where(positive, x, 0) + log1p(exp(where(positive, -x, x)));
}

/// x less its maximum along `axes`, which keeps exp finite. The shift cancels in a softmax, so it needs no gradient.
Var shifted(const Var& x, Axes axes) {
  return x - folded(x.stopped(), Combine::maximum, axes, KeepDims::yes).stopped();
}

}  // namespace

Var relu(const Var& x) {
  if (!is_float(x.dtype())) return maximum(x, false);
  const Var zero = constant(0, x.dtype());
  return elementwise({}, Prim::maximum, x.dtype(), {&x, &zero}, {relu_gradient, Reads::result});
}

Var relu6(const Var& x) { return minimum(relu(x), 6); }

Var leaky_relu(const Var& x, const Operand& scale) { return where(x > 0, x, x * scale); }

Var elu(const Var& x, double alpha) {
  return widened(x, [&](const Var& wide) {
    const Var positive = wide > 0;
    // The branch that is not taken must stay finite, or its gradient of 0 becomes NaN.
    return where(positive, wide, alpha * expm1(where(positive, 0, wide)));
  });
}

Var gelu(const Var& x, bool approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  constexpr double kSlope = sqrt2 * inv_sqrtpi, kCubic = 0.044715;
  return widened(x, [&](const Var& wide) {
    if (!approximate) return wide * (erf(wide * (1 / sqrt2)) * 0.5 + 0.5);
    return wide * sigmoid(wide * (sqr(wide) * (2 * kSlope * kCubic) + 2 * kSlope));  // (1 + tanh z) / 2 = sigmoid 2z
  });
}

Var silu(const Var& x) {
  return widened(x, [](const Var& wide) { return wide * sigmoid(wide); });
}

Var mish(const Var& x) {
  return widened(x, [](const Var& wide) { return wide * tanh(log_one_plus_exp(wide)); });
}

Var softplus(const Var& x, double beta, double threshold) {
  return widened(x, [&](const Var& wide) {
    const Var scaled = wide * beta;
    return where(scaled > threshold, wide, log_one_plus_exp(scaled) / beta);
  });
}

Var log_sigmoid(const Var& x) {
  return widened(x, [](const Var& wide) { return -log_one_plus_exp(-wide); });
}

Var hardtanh(const Var& x, double low, double high) { return clamp(x, low, high); }

Var hardsigmoid(const Var& x) {
  return widened(x, [](const Var& wide) { return clamp(wide + 3, 0, 6) / 6; });
}

Var hardswish(const Var& x) {
  return widened(x, [](const Var& wide) { return wide * hardsigmoid(wide); });
}

Var softmax(const Var& x, const Dims& dims) {
  const Axes axes = checked_axes("softmax", dims, x.shape());
  return widened(x, [&](const Var& wide) {
    const Var weights = exp(shifted(wide, axes));
    return weights * reciprocal(folded(weights, Combine::add, axes, KeepDims::yes));
  });
}

Var log_softmax(const Var& x, const Dims& dims) {
  const Axes axes = checked_axes("log_softmax", dims, x.shape());
  return widened(x, [&](const Var& wide) {
    const Var logits = shifted(wide, axes);
    return logits - log(folded(exp(logits), Combine::add, axes, KeepDims::yes));
  });
}

Var dropout(const Var& x, double p, const std::optional<Shape>& mask_shape) {
  require_probability("dropout", "p", p);
  const Shape& shape = mask_shape ? *mask_shape : x.shape();
  if (!broadcasts_to(shape, x.shape())) {
    refuse("dropout", "a mask of shape {} does not broadcast to shape {}", to_string(shape), to_string(x.shape()));
  }
  if (p == 0) return x.alias();
  return where(rand(shape) >= p, x * (p < 1 ? 1 / (1 - p) : 0), 0);
}

}  // namespace jute
