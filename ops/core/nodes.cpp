/// Coordinate, elementwise, reshape and reduce nodes.
#include "ops/core/nodes.h"

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"

namespace jute {
namespace {

Var select_gradient(const Backward& backward, bool chosen) {
  return chosen ? where(backward.operand(0), backward.upstream(), 0)
                : where(backward.operand(0), 0, backward.upstream());
}

/// The rule of every elementwise node that is not given another.
Var elementwise_gradient(const Backward& backward, int position) {
  Var gradient;
  switch (backward.operand_count()) {
    case 1: gradient = unary_gradient(backward); break;
    case 2: gradient = binary_gradient(backward, position); break;
    default: gradient = select_gradient(backward, position == 1);
  }
  if (!gradient.defined()) return gradient;
  return cast(summed_to(gradient, backward.operand_shape(position)), backward.operand_dtype(position));
}

Var reshape_gradient(const Backward& backward, int /*position*/) {
  return node::reshape(backward.upstream(), backward.operand_shape(0));
}

/// Reshapes a reduce node's result, or that result's gradient, so that it broadcasts to the node's source.
Var aligned(const Var& reduced, const Backward& backward) {
  return node::reshape(reduced, reduced_shape(backward.operand_shape(0), backward.operation().axes, KeepDims::yes));
}

Var sum_gradient(const Backward& backward, int /*position*/) {
  return node::broadcast(aligned(backward.upstream(), backward), backward.operand_shape(0));
}

/// Each element's derivative is the product of the other elements, which is found without dividing by 0.
Var product_gradient(const Backward& backward, int /*position*/) {
  const Axes axes = backward.operation().axes;
  const Var x = backward.operand(0), is_zero = equal(x, 0), zero_count = cast(is_zero, Dtype::int32);
  const Var nonzero = where(is_zero, 1, x), zero = where(is_zero, x, 0);
  const Var other_zeros = node::reduce(zero_count, Combine::add, axes, KeepDims::yes) - zero_count;
  // A single other zero stays in the product as a factor, which keeps second derivatives right.
  const Var other_zero = where(equal(other_zeros, 1), node::reduce(zero, Combine::add, axes, KeepDims::yes) - zero, 0);
  const Var others = node::reduce(nonzero, Combine::multiply, axes, KeepDims::yes) / nonzero;
  // Beside a zero, an overflow of the other factors must not make 0 times infinity.
  const Var beside_zero = where(isinf(others), 0, others) * other_zero;
  return aligned(backward.upstream(), backward) * where(equal(other_zeros, 0), others, beside_zero);
}

/// Splits the gradient equally among the elements that equal the maximum or minimum.
Var shared_extreme_gradient(const Backward& backward, int /*position*/) {
  const Var x = backward.operand(0), is_extreme = equal(x, aligned(backward.result(), backward)) | isnan(x);
  const Var ties = node::reduce(cast(is_extreme, x.dtype()), Combine::add, backward.operation().axes, KeepDims::yes);
  return where(is_extreme, aligned(backward.upstream(), backward) / ties, 0);
}

/// Gives the whole gradient to the first of them.
Var first_extreme_gradient(const Backward& backward, int /*position*/) {
  const Axes axes = backward.operation().axes;
  const Var x = backward.operand(0),
            first = first_position_of(x, aligned(backward.result(), backward), axes, KeepDims::yes);
  return where(equal(flat_position(x.shape(), axes), first), aligned(backward.upstream(), backward), 0);
}

GradientRule reduce_rule(Combine combine, Ties ties) {
  switch (combine) {
    case Combine::add: return {sum_gradient, Reads::nothing};
    case Combine::multiply: return {product_gradient, Reads::operands};
    case Combine::maximum:
    case Combine::minimum:
      return {ties == Ties::share ? shared_extreme_gradient : first_extreme_gradient, Reads::everything};
    default: return {};
  }
}

/// Returns an operand's shape if a quick test shows that the others broadcast to it, and else null.
const Shape* covering_shape(const Operands& operands) {
  const Shape* shape = &operands[0]->shape();
  for (int position = 1; position < operands.size(); ++position) {
    const Shape& other = operands[position]->shape();
    if (shape->empty()) shape = &other;
    const bool is_covered =
        other.rank() == 1 ? other[0] == 1 || other[0] == shape->back() : other.empty() || other == *shape;
    if (!is_covered) return nullptr;
  }
  return shape;
}

[[gnu::noinline]] Shape broadcast_shape(std::string_view op, const Operands& operands) {
  Shape shape;
  for (const Var* operand : operands) shape = checked_broadcast(op, shape, operand->shape());
  return shape;
}

/// Returns `shape` with size 1 on every axis but `axes`.
Shape only_axes(const Shape& shape, Axes axes) { return reduced_shape(shape, Axes{~axes.bits}, KeepDims::yes); }

}  // namespace

Var constant(const Scalar& value, Dtype dtype, const Shape& shape) {
  if (value.is_varying() && is_float(dtype)) return value.as_varying(dtype, shape);
  if (!is_complex(dtype)) return record_scalar(dtype, value.bits_as(dtype), shape);
  return joined({constant(value.real(), real_type(dtype), shape), constant(value.imag(), real_type(dtype), shape)})
      .stopped();
}

Var identity(Combine combine, Dtype dtype) {
  const Dtype parts = real_type(dtype);
  return cast(record_scalar(parts, identity_of(combine, parts)), dtype);
}

Var as_var(std::string_view op, const Operand& operand, Dtype dtype) {
  if (!operand.is_number()) return cast(operand.var(), dtype);
  require_fit(op, operand.number(), dtype);
  return constant(operand.number(), dtype);
}

Var coordinate(const Shape& shape, int axis) { return coordinate(shape, axis, index_type(shape[axis])); }

Var coordinate(const Shape& shape, int axis, Dtype dtype) {
  const Dtype counter_type = dtype == Dtype::int64 ? dtype : index_type(shape[axis]);
  const Axes axes = Axes::only(axis);
  return cast(record({.kind = Kind::coordinate, .axes = axes}, counter_type, only_axes(shape, axes), {}), dtype);
}

Var flat_position(const Shape& shape, Axes axes) {
  const Shape among = only_axes(shape, axes);
  return node::reshape(coordinate({among.numel()}, 0), among);
}

Var elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands) {
  return elementwise(op, prim, dtype, operands, {elementwise_gradient, primitive(prim).gradient_reads});
}

Var elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands, GradientRule rule) {
  if (is_complex(dtype) || is_complex(operands.back()->dtype())) return complex_elementwise(op, prim, dtype, operands);
  const Operation operation{.kind = Kind::elementwise, .prim = prim};
  const Shape* shape = covering_shape(operands);
  if (shape == nullptr) return record(operation, dtype, broadcast_shape(op, operands), operands, rule);
  return record(operation, dtype, *shape, operands, rule);
}

Var node::reshape(const Var& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (x.rank() + shape.rank() == 1) return {x.node(), x.history(), !shape.empty()};
  return record({.kind = Kind::reshape}, x.dtype(), shape, {&x}, {reshape_gradient, Reads::nothing});
}

Var node::broadcast(const Var& x, const Shape& shape) {
  if (x.numel() == shape.numel() && x.numel() > 0) return node::reshape(x, shape);
  if (x.shape() == shape) return x;
  const int lead = shape.rank() - x.rank();
  Point point;
  point.reserve(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) point.push_back(Index::coordinate(lead + axis, x.shape()[axis]));
  return node::reindex(x, shape, {{std::move(point)}});
}

Var summed_to(const Var& x, const Shape& shape) {
  const int lead = x.rank() - shape.rank();
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != (axis < lead ? 1 : shape[axis - lead])) axes.add(axis);
  }
  if (axes.empty()) return node::reshape(x, shape);
  if (is_complex(x.dtype())) return of_each_part(x, [&](const Var& part) { return summed_to(part, shape); });
  const Var wide = cast(x, accumulator_type(x.dtype()));
  const Var total = record({.kind = Kind::reduce, .combine = Combine::add, .axes = axes}, wide.dtype(), shape, {&wide},
                           reduce_rule(Combine::add, Ties::share));
  return cast(total, x.dtype());
}

std::int64_t count_along(const Shape& shape, Axes axes) { return only_axes(shape, axes).numel(); }

Shape reduced_shape(const Shape& shape, Axes axes, KeepDims keep) {
  Shape reduced;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!axes.has(axis) || keep == KeepDims::yes) reduced.push_back(axes.has(axis) ? 1 : shape[axis]);
  }
  return reduced;
}

Var node::reduce(const Var& x, Combine combine, Axes axes, KeepDims keep, Ties ties) {
  if (is_complex(x.dtype()) && combine == Combine::add) {
    return of_each_part(x, [&](const Var& part) { return node::reduce(part, combine, axes, keep); });
  }
  if (!x.has_axes()) return node::reduce(node::reshape(x, {1}), combine, Axes::only(0), KeepDims::no, ties);
  return record({.kind = Kind::reduce, .combine = combine, .axes = axes}, x.dtype(),
                reduced_shape(x.shape(), axes, keep), {&x}, reduce_rule(combine, ties));
}

Var first_position_of(const Var& x, const Var& extreme, Axes axes, KeepDims keep) {
  const Var position = flat_position(x.shape(), axes);
  const Var is_extreme = is_float(x.dtype()) ? equal(x, extreme) | isnan(x) : equal(x, extreme);
  return node::reduce(where(is_extreme, position, identity(Combine::minimum, position.dtype())), Combine::minimum, axes,
                      keep);
}

}  // namespace jute
