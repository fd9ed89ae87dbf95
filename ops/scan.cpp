#include "ops/scan.h"

#include <utility>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/nodes.h"
#include "ops/promotion.h"
#include "ops/reduce.h"

namespace jute {
namespace {

/// A scan node runs along the middle one of its three axes.
constexpr int kMiddle = 1;

Var sum_gradient(const Backward& node, int /*position*/) {
  return scanned_backwards(node.upstream(), kMiddle, Combine::add);
}

/// Each later product without this factor. Only the first zero of a row cannot be divided out: it is replaced by 1.
Var product_gradient(const Backward& node, int /*position*/) {
  const Var x = node.operand(0), is_zero = equal(x, 0);
  const Var is_first_zero = is_zero & equal(scanned(cast(is_zero, Dtype::int32), kMiddle, Combine::add), 1);
  const auto later = [&](const Var& products) {
    return scanned_backwards(node.upstream() * products, kMiddle, Combine::add);
  };
  const Var at_first_zero = later(scanned(where(is_first_zero, 1, x), kMiddle, Combine::multiply));
  return where(is_first_zero, at_first_zero, later(node.result()) / where(is_zero, 1, x));
}

/// The last place so far at which x is its running extreme.
Var places_of(const Var& x, const Var& extremes, int axis) {
  return scanned(where(equal(x, extremes) | isnan(x), coordinate(x.shape(), axis), 0), axis, Combine::maximum);
}

Var extreme_gradient(const Backward& node, int /*position*/) {
  const Var& upstream = node.upstream();
  const Shape& shape = upstream.shape();
  Access access{{coordinates_of(shape)}};
  access.map.point[kMiddle] =
      access.add_data(places_of(node.operand(0), node.result(), kMiddle), {0, shape[kMiddle] - 1});
  return scattered(upstream, constant(0, upstream.dtype()), shape, std::move(access), Combine::add);
}

GradientRule scan_rule(Combine combine) {
  switch (combine) {
    case Combine::add: return {sum_gradient, Reads::nothing};
    case Combine::multiply: return {product_gradient, Reads::everything};
    case Combine::maximum:
    case Combine::minimum: return {extreme_gradient, Reads::everything};
    default: return {};
  }
}

Var accumulated(std::string_view op, const Var& x, int dim, Combine combine) {
  const int axis = checked_axis(op, dim, x.shape());
  return scanned(is_float(x.dtype()) ? x : cast(x, accumulator_type(x.dtype())), axis, combine);
}

Found running_extremes(const Var& x, int axis, Combine combine, Combine for_bools) {
  const Var extremes = scanned(x, axis, x.dtype() == Dtype::boolean ? for_bools : combine);
  return {extremes, places_of(x, extremes, axis)};
}

}  // namespace

Var scanned(const Var& x, int axis, Combine combine) {
  const Shape& shape = x.shape();
  if (x.numel() == 0 || shape[axis] == 1) return x.alias();
  const Dtype wide = is_half(x.dtype()) ? Dtype::float32 : x.dtype();
  const Var rows = reshaped(cast(x, wide), {shape.product(0, axis), shape[axis], shape.stride(axis)});
  const Var running = record({.kind = Kind::scan, .combine = combine}, wide, rows.shape(), {&rows}, scan_rule(combine));
  return cast(reshaped(running, shape), x.dtype());
}

Var scanned_backwards(const Var& x, int axis, Combine combine) {
  return flip(scanned(flip(x, {axis}), axis, combine), {axis});
}

Var cumsum(const Var& x, int dim) { return accumulated("cumsum", x, dim, Combine::add); }

Var cumprod(const Var& x, int dim) { return accumulated("cumprod", x, dim, Combine::multiply); }

Found cummax(const Var& x, int dim) {
  return running_extremes(x, checked_axis("cummax", dim, x.shape()), Combine::maximum, Combine::bitwise_or);
}

Found cummin(const Var& x, int dim) {
  return running_extremes(x, checked_axis("cummin", dim, x.shape()), Combine::minimum, Combine::bitwise_and);
}

}  // namespace jute
