#include "ops/nn/normalization.h"

#include <algorithm>
#include <cmath>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/distributed/collective.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

struct Moments {
  Var mean, variance;
};

/// The variance is computed about a stopped copy of the mean, so the sums in its gradient do not depend on one another
/// and share one pass over x. `drift` is always 0, and only restores the second derivatives that stopping loses.
Moments moments_of(const Var& x, Axes axes) {
  const std::int64_t count = count_along(x.shape(), axes);
  const auto average = [&](const Var& values) {
    return node::reduce(values, Combine::add, axes, KeepDims::yes) / count;
  };
  const Var mean = average(x), centre = mean.stopped(), drift = mean - centre;
  return {mean, average(sqr(x - centre)) - sqr(drift)};
}

/// Pools the ranks' moments in one collective. That is done in float64, where subtracting the squared mean is harmless.
Moments moments_over_ranks(const Var& x, Axes axes, double times) {
  const Var none = constant(0, x.dtype(), reduced_shape(x.shape(), axes, KeepDims::yes));
  const Moments own =
      x.numel() == 0 ? Moments{node::reduce(x, Combine::add, axes, KeepDims::yes), none} : moments_of(x, axes);
  const double count = times * static_cast<double>(count_along(x.shape(), axes));
  const Var mean = cast(own.mean, Dtype::float64), square = cast(own.variance, Dtype::float64) + sqr(mean);
  const Var parts[] = {constant(count, Dtype::float64, none.shape()), mean * count, square * count};
  const std::vector<Var> totals = unbind(all_reduce(stack(parts)));
  const Var pooled = totals[1] / totals[0];
  return {cast(pooled, x.dtype()), cast(maximum(totals[2] / totals[0] - sqr(pooled), 0), x.dtype())};
}

/// Checks a weight, bias or running statistic, and gives it `dtype` and the `shape` that lines it up with x. An absent
/// one stays absent.
Var parameter(std::string_view op, std::string_view name, const Var& values, const Shape& shape, Dtype dtype) {
  if (!values.defined()) return {};
  if (values.numel() != shape.numel()) {
    refuse(op, "{} has shape {}; expected {} elements", name, to_string(values.shape()), shape.numel());
  }
  return node::reshape(cast(values, dtype), shape);
}

Var times(const Var& x, const Var& weight) { return weight.defined() ? x * weight : x; }
Var plus(const Var& x, const Var& bias) { return bias.defined() ? x + bias : x; }

/// (x - mean) / deviation * weight + bias, with a weight and bias of `shape` that are far smaller than x.
Var normalized_channels(std::string_view op, const Var& x, const Moments& moments, const Var& weight, const Var& bias,
                        const Shape& shape, double eps) {
  const Var scale = times(rsqrt(moments.variance + eps), parameter(op, "weight", weight, shape, x.dtype()));
  return plus((x - moments.mean) * scale, parameter(op, "bias", bias, shape, x.dtype()));
}

std::int64_t checked_channels(std::string_view op, const Var& x) {
  if (x.rank() < 2) refuse(op, "shape {} has no channels; expected [N, C, ...]", to_string(x.shape()));
  return x.shape()[1];
}

Var in_groups(std::string_view op, const Var& x, std::int64_t groups, const Var& weight, const Var& bias, double eps) {
  const std::int64_t channels = checked_channels(op, x);
  if (groups < 1 || channels % groups != 0) refuse(op, "{} channels do not make {} equal groups", channels, groups);
  const GraphLock lock;
  const Shape shape{x.shape()[0], groups, channels / groups, x.shape().product(2, x.rank())};
  const Var wide = node::reshape(cast(x, working_type(x.dtype())), shape);
  const Moments moments = moments_of(wide, checked_axes(op, {2, 3}, shape));
  const Var result = normalized_channels(op, wide, moments, weight, bias, {groups, channels / groups, 1}, eps);
  return cast(node::reshape(result, x.shape()), float_type(x.dtype()));
}

constexpr std::string_view kBatchNorm = "batch_norm";

Shape channel_shape(const Var& x) {
  Shape shape{1, checked_channels(kBatchNorm, x)};
  while (shape.rank() < x.rank()) shape.push_back(1);
  return shape;
}

Axes all_but_channels(const Var& x) { return {Axes::all(x.rank()).bits & ~Axes::only(1).bits}; }

Var moved_towards(const Var& running, const Var& batch, double momentum) {
  if (!running.defined()) return {};
  if (running.numel() != batch.numel()) {
    refuse(kBatchNorm, "a running statistic has shape {}; expected {} elements", to_string(running.shape()),
           batch.numel());
  }
  const Var old = cast(running.stopped(), batch.dtype());
  return cast(old + (node::reshape(batch.stopped(), running.shape()) - old) * momentum, running.dtype()).stopped();
}

}  // namespace

Var layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight, const Var& bias, double eps) {
  constexpr std::string_view kOp = "layer_norm";
  const int lead = x.rank() - normalized_shape.rank();
  if (normalized_shape.empty() || lead < 0 ||
      !std::equal(normalized_shape.begin(), normalized_shape.end(), x.shape().begin() + lead)) {
    refuse(kOp, "shape {} does not end in normalized_shape {}", to_string(x.shape()), to_string(normalized_shape));
  }
  const GraphLock lock;
  const Dtype working = working_type(x.dtype());
  const Var wide = cast(x, working);
  const Moments moments = moments_of(wide, axes_from(lead, x.rank()));
  const Var standard = (wide - moments.mean) * rsqrt(moments.variance + eps);
  const auto affine = [&](std::string_view name, const Var& values) {
    const bool broadcasts = values.defined() && broadcasts_to(values.shape(), normalized_shape);
    return parameter(kOp, name, values, broadcasts ? values.shape() : normalized_shape, working);
  };
  return cast(plus(times(standard, affine("weight", weight)), affine("bias", bias)), float_type(x.dtype()));
}

Var group_norm(const Var& x, std::int64_t groups, const Var& weight, const Var& bias, double eps) {
  return in_groups("group_norm", x, groups, weight, bias, eps);
}

Var instance_norm(const Var& x, const Var& weight, const Var& bias, double eps) {
  return in_groups("instance_norm", x, checked_channels("instance_norm", x), weight, bias, eps);
}

BatchNormed batch_norm(const Var& x, const Var& running_mean, const Var& running_var, const Var& weight,
                       const Var& bias, bool training, double momentum, double eps) {
  if (!training && !(running_mean.defined() && running_var.defined())) {
    refuse(kBatchNorm, "outside training it needs a running mean and variance");
  }
  const GraphLock lock;
  const Shape shape = channel_shape(x);
  const Var wide = cast(x, working_type(x.dtype()));
  const Moments moments = training ? moments_of(wide, all_but_channels(x))
                                   : Moments{parameter(kBatchNorm, "running_mean", running_mean, shape, wide.dtype()),
                                             parameter(kBatchNorm, "running_var", running_var, shape, wide.dtype())};
  const Var output =
      cast(normalized_channels(kBatchNorm, wide, moments, weight, bias, shape, eps), float_type(x.dtype()));
  if (!training || x.numel() == 0) return {output, running_mean, running_var};
  return {output, moved_towards(running_mean, moments.mean, momentum),
          moved_towards(running_var, moments.variance, momentum)};
}

BatchNormed batch_norm_over_ranks(const Var& x, const Var& running_mean, const Var& running_var, const Var& weight,
                                  const Var& bias, double momentum, double eps, double times) {
  const GraphLock lock;
  const Shape shape = channel_shape(x);
  const Var wide = cast(x, working_type(x.dtype()));
  const Moments moments = moments_over_ranks(wide, all_but_channels(x), times);
  const Var output =
      cast(normalized_channels(kBatchNorm, wide, moments, weight, bias, shape, eps), float_type(x.dtype()));
  return {output, moved_towards(running_mean, moments.mean, momentum),
          moved_towards(running_var, moments.variance, momentum)};
}

Var normalize(const Var& x, double p, const Dims& dims, double eps) {
  checked_axes("normalize", dims, x.shape());
  const Var wide = cast(x, working_type(x.dtype())), length = norm(wide, p, dims, KeepDims::yes, eps);
  const bool has_root = p != 0 && p != 1 && !std::isinf(p);
  const Var divisor = has_root ? length : maximum(length, eps);
  return cast(wide / where(equal(divisor, 0), 1, divisor), float_type(x.dtype()));
}

}  // namespace jute
