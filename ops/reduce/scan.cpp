#include "ops/reduce/scan.h"

#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/shape/movement.h"
#include "runtime/graph/shortcuts.h"

namespace jute {
namespace {

/// A scan node runs along the middle one of its three axes.
constexpr int kMiddle = 1;

/// Combines each element of x with all before it along `axis`, which is not negative. The dtype stays, and bools take
/// only a bitwise `combine`. Sums, products and extremes have gradients.
Var scan_along(const Var& x, int axis, Combine combine);

/// Combines each element with all after it.
Var scan_backwards(const Var& x, int axis, Combine combine) {
  return flip(scan_along(flip(x, {axis}), axis, combine), {axis});
}

Var sum_gradient(const Backward& backward, int /*position*/) {
  return scan_backwards(backward.upstream(), kMiddle, Combine::add);
}

/// The gradient of running products: the sum of the later products, each with this factor divided out. A row's first
/// zero cannot be divided out, and is replaced by 1. That gives the right value, but wrong second derivatives at a
/// second zero, so `product_gradient` attaches another rule.
Var product_gradient_value(const Var& x, const Var& products, const Var& upstream) {
  const Var is_zero = equal(x, 0);
  const Var is_first_zero = is_zero & equal(scan_along(cast(is_zero, Dtype::int32), kMiddle, Combine::add), 1);
  const auto later = [&](const Var& terms) { return scan_backwards(upstream * terms, kMiddle, Combine::add); };
  const Var at_first_zero = later(scan_along(where(is_first_zero, 1, x), kMiddle, Combine::multiply));
  return where(is_first_zero, at_first_zero, later(products) / where(is_zero, 1, x));
}

/// x[i + distance], or `fill` past the ends.
Var shifted(const Var& x, std::int64_t distance, int fill = 0) {
  Access access{{coordinates_of(x.shape())}};
  access.map.point[kMiddle] += access.add_offset(distance, {-x.shape()[kMiddle], x.shape()[kMiddle]});
  return node::reindex(x, x.shape(), std::move(access), constant(fill, x.dtype()));
}

/// Solves r[i] = terms[i] + factors[i] * r[i + step], for a step of 1 or -1, in rounds that each double the distance
/// covered. It never divides, so derivatives of every order are exact.
Var recurrence(Var terms, Var factors, int step) {
  for (std::int64_t reach = 1; reach < terms.shape()[kMiddle]; reach *= 2) {
    terms = terms + factors * shifted(terms, step * reach);
    factors = factors * shifted(factors, step * reach);
  }
  return terms;
}

/// The gradient of `product_gradient`, as a function of (x, upstream). That function is before * after, where `before`
/// is the product of the earlier factors, and after[i] = upstream[i] + x[i + 1] * after[i + 1].
Var product_second_gradient(const Backward& backward, int position) {
  const Var x = backward.operand(0), next_x = shifted(x, 1);
  const Var before = shifted(scan_along(x, kMiddle, Combine::multiply), -1, 1);
  Var of_after = recurrence(backward.upstream() * before, x, -1);
  if (position == 1) return of_after;
  const Var after = recurrence(backward.operand(1), next_x, 1);
  return shifted(of_after, -1) * after + before * recurrence(shifted(backward.upstream() * after, 1), next_x, 1);
}

Var product_gradient(const Backward& backward, int /*position*/) {
  const Var x = backward.operand(0);
  const Var value = product_gradient_value(x.stopped(), backward.result().stopped(), backward.upstream().stopped());
  return with_gradient_rule(value, {&x, &backward.upstream()}, {product_second_gradient, Reads::operands});
}

/// Returns, for each element, the last index so far at which x equals its running extreme.
Var indices_of_extremes(const Var& x, const Var& extremes, int axis) {
  return scan_along(where(equal(x, extremes) | isnan(x), coordinate(x.shape(), axis), 0), axis, Combine::maximum);
}

Var extreme_gradient(const Backward& backward, int /*position*/) {
  const Var& upstream = backward.upstream();
  const Shape& shape = upstream.shape();
  Access access{{coordinates_of(shape)}};
  access.map.point[kMiddle] =
      access.add_data(indices_of_extremes(backward.operand(0), backward.result(), kMiddle), {0, shape[kMiddle] - 1});
  return node::reindex_reduce(upstream, constant(0, upstream.dtype()), shape, std::move(access), Combine::add);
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

/// No scan node multiplies complex numbers, so products take rounds that each double the distance covered.
Var complex_scan(Var rows, Combine combine) {
  if (combine == Combine::add) {
    return of_each_part(rows, [](const Var& part) { return scan_along(part, kMiddle, Combine::add); });
  }
  for (std::int64_t reach = 1; reach < rows.shape()[kMiddle]; reach *= 2) rows = rows * shifted(rows, -reach, 1);
  return rows;
}

Var scan_along(const Var& x, int axis, Combine combine) {
  const Shape& shape = x.shape();
  if (x.numel() == 0 || shape[axis] == 1) return x.alias();
  const Dtype wide = is_half(x.dtype()) ? Dtype::float32 : x.dtype();
  const Var rows = node::reshape(cast(x, wide), {shape.product(0, axis), shape[axis], shape.stride(axis)});
  const Var running = is_complex(wide) ? complex_scan(rows, combine)
                                       : record({.kind = Kind::scan, .combine = combine}, wide, rows.shape(), {&rows},
                                                scan_rule(combine));
  return cast(node::reshape(running, shape), x.dtype());
}

Var accumulated(std::string_view op, const Var& x, int dim, Combine combine) {
  const int axis = checked_axis(op, dim, x.shape());
  return scan_along(cast(x, sum_type(x.dtype())), axis, combine);
}

Found running_extremes(const Var& x, int axis, Combine combine, Combine for_bools) {
  require_real(name_of(combine), x.dtype());
  const Var extremes = scan_along(x, axis, x.dtype() == Dtype::boolean ? for_bools : combine);
  return {extremes, indices_of_extremes(x, extremes, axis)};
}

}  // namespace

Var cumsum(const Var& x, int dim) { return accumulated("cumsum", x, dim, Combine::add); }

Var cumprod(const Var& x, int dim) { return accumulated("cumprod", x, dim, Combine::multiply); }

Var scan_with(Var (*scan)(const Var&, int), Scalar neutral, const Var& x, int dim, bool exclusive, bool reverse) {
  Var running = scan(reverse ? flip(x, {dim}) : x, dim);
  if (exclusive) {
    Point point = coordinates_of(x.shape());
    point[checked_axis({}, dim, x.shape())] += -1;
    running = node::reindex(running, x.shape(), {{std::move(point)}}, constant(neutral, running.dtype()));
  }
  return reverse ? flip(running, {dim}) : running;
}

Found cummax(const Var& x, int dim) {
  return running_extremes(x, checked_axis("cummax", dim, x.shape()), Combine::maximum, Combine::bitwise_or);
}

Found cummin(const Var& x, int dim) {
  return running_extremes(x, checked_axis("cummin", dim, x.shape()), Combine::minimum, Combine::bitwise_and);
}

}  // namespace jute
