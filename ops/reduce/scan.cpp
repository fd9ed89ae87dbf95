#include "ops/reduce/scan.h"

#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/movement.h"
#include "runtime/graph/shortcuts.h"

namespace jute {
namespace {

/// A scan node runs along the middle one of its three axes.
constexpr int kMiddle = 1;

Var sum_gradient(const Backward& node, int /*position*/) {
  return scanned_backwards(node.upstream(), kMiddle, Combine::add);
}

/// The gradient of running products: each later product without this factor. Only the first zero of a row cannot be
/// divided out, and is replaced by 1. That gives the right value, but its own derivatives are wrong at a second zero.
Var product_gradient_value(const Var& x, const Var& products, const Var& upstream) {
  const Var is_zero = equal(x, 0);
  const Var is_first_zero = is_zero & equal(scanned(cast(is_zero, Dtype::int32), kMiddle, Combine::add), 1);
  const auto later = [&](const Var& terms) { return scanned_backwards(upstream * terms, kMiddle, Combine::add); };
  const Var at_first_zero = later(scanned(where(is_first_zero, 1, x), kMiddle, Combine::multiply));
  return where(is_first_zero, at_first_zero, later(products) / where(is_zero, 1, x));
}

/// x[i + distance], or `fill` past the ends.
Var shifted(const Var& x, std::int64_t distance, int fill = 0) {
  Access access{{coordinates_of(x.shape())}};
  access.map.point[kMiddle] += access.add_offset(distance, {-x.shape()[kMiddle], x.shape()[kMiddle]});
  return gathered(x, x.shape(), std::move(access), constant(fill, x.dtype()));
}

/// r[i] = terms[i] + factors[i] * r[i + step], for a step of 1 or -1. Each round doubles the reach. It never divides,
/// so derivatives of every order are exact.
Var recurrence(Var terms, Var factors, int step) {
  for (std::int64_t reach = 1; reach < terms.shape()[kMiddle]; reach *= 2) {
    terms = terms + factors * shifted(terms, step * reach);
    factors = factors * shifted(factors, step * reach);
  }
  return terms;
}

/// The first gradient, of (x, upstream), is before * after. `before` is the product of the earlier factors, and
/// after[i] = upstream[i] + x[i + 1] * after[i + 1].
Var product_second_gradient(const Backward& node, int position) {
  const Var x = node.operand(0), next_x = shifted(x, 1);
  const Var before = shifted(scanned(x, kMiddle, Combine::multiply), -1, 1);
  Var of_after = recurrence(node.upstream() * before, x, -1);
  if (position == 1) return of_after;
  const Var after = recurrence(node.operand(1), next_x, 1);
  return shifted(of_after, -1) * after + before * recurrence(shifted(node.upstream() * after, 1), next_x, 1);
}

Var product_gradient(const Backward& node, int /*position*/) {
  const Var x = node.operand(0);
  const Var value = product_gradient_value(x.stopped(), node.result().stopped(), node.upstream().stopped());
  return with_gradient_rule(value, {&x, &node.upstream()}, {product_second_gradient, Reads::operands});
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
