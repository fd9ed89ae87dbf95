#include "ops/nn/activation.h"

#include <numbers>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/softmax.h"
#include "ops/random/random.h"
#include "ops/shape/join.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Applies `function` in at least float32, and casts the result back.
template <class Function>
Var widened(const Var& x, Function function) {
  const GraphLock lock;
  return cast(function(cast(x, working_type(x.dtype()))), float_type(x.dtype()));
}

/// Reads the result, which the next layer keeps anyway, so that the operand need not be stored.
Var relu_gradient(const Backward& backward, int position) {
  return position == 0 ? where(backward.result() > 0, backward.upstream(), 0) : Var{};
}

/// log(1 + exp(x)), which neither overflows nor loses a small result. Both sides of 0 have the right derivatives.
Var log_one_plus_exp(const Var& x) {
  const Var positive = x > 0;
  return where(positive, x, 0) + log1p(exp(where(positive, -x, x)));
}

std::pair<Var, Var> halves(std::string_view op, const Var& x, int dim) {
  const std::int64_t size = x.shape()[checked_axis(op, dim, x.shape())];
  if (size % 2 != 0) refuse(op, "dim {} of shape {} has an odd size", dim, to_string(x.shape()));
  return {narrow(x, dim, 0, size / 2), narrow(x, dim, size / 2, size / 2)};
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

Var silu(const Var& x, double beta) {
  return widened(x, [&](const Var& wide) { return wide * sigmoid(beta == 1 ? wide : wide * beta); });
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

Var hardsigmoid(const Var& x, double slope, double offset) {
  return widened(x, [&](const Var& wide) { return clamp(wide * slope + offset, 0, 1); });
}

Var hardswish(const Var& x) {
  return widened(x, [](const Var& wide) { return wide * hardsigmoid(wide); });
}

Var softsign(const Var& x) {
  return widened(x, [](const Var& wide) { return wide / (1 + abs(wide)); });
}

Var prelu(const Var& x, const Var& weight) {
  Shape shape = weight.shape();
  while (weight.rank() == 1 && shape.rank() < x.rank() - 1) shape.push_back(1);
  if (!broadcasts_to(shape, x.shape())) {
    refuse("prelu", "a weight of shape {} does not suit shape {}", to_string(weight.shape()), to_string(x.shape()));
  }
  return leaky_relu(x, node::reshape(weight, shape));
}

Var rrelu(const Var& x, double lower, double upper, bool training) {
  if (!(lower <= upper)) refuse("rrelu", "lower {} should be at most upper {}", lower, upper);
  return widened(x, [&](const Var& wide) {
    if (!training) return leaky_relu(wide, (lower + upper) / 2);
    return leaky_relu(wide, (rand(x.shape(), wide.dtype()) * (upper - lower) + lower).stopped());
  });
}

Var glu(const Var& x, int dim) {
  const auto [value, gate] = halves("glu", x, dim);
  return value * sigmoid(gate);
}

Var geglu(const Var& x, int dim, bool approximate) {
  const auto [value, gate] = halves("geglu", x, dim);
  return value * gelu(gate, approximate);
}

Var gtu(const Var& x, int dim) {
  const auto [value, gate] = halves("gtu", x, dim);
  return tanh(value) * sigmoid(gate);
}

Var softmax(const Var& x, const Dims& dims, double eps) {
  return softmax_over(x, checked_axes("softmax", dims, x.shape()), eps);
}

Var log_softmax(const Var& x, const Dims& dims, double eps) {
  return log_softmax_over(x, checked_axes("log_softmax", dims, x.shape()), eps);
}

Var dropout(const Var& x, double p, const std::optional<Shape>& mask_shape) {
  return dropout_with_mask(x, p, mask_shape).first;
}

std::pair<Var, Var> dropout_with_mask(const Var& x, double p, const std::optional<Shape>& mask_shape) {
  require_probability("dropout", "p", p);
  const Shape& shape = mask_shape ? *mask_shape : x.shape();
  if (!broadcasts_to(shape, x.shape())) {
    refuse("dropout", "a mask of shape {} does not broadcast to shape {}", to_string(shape), to_string(x.shape()));
  }
  if (p == 0) return {x.alias(), constant(true, Dtype::boolean, shape)};
  const Var kept = rand(shape) >= p;
  return {where(kept, x * (p < 1 ? 1 / (1 - p) : 0), 0), kept};
}

}  // namespace jute
