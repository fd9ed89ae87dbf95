/// Reindex (gather) and reindex_reduce (scatter) nodes. For the same index map, each is the other's gradient.
#include <algorithm>
#include <memory>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"

namespace jute {
namespace {

constexpr int kSource = 0, kBase = 1, kFirstData = 2;

Access access_of(const Backward& backward) {
  Access access{backward.operation().map(), {}, backward.arguments()};
  for (int position = kFirstData; position < backward.operand_count(); ++position) {
    access.data.push_back(backward.operand(position));
  }
  return access;
}

Var record_indexed(Kind kind, Combine combine, const Var& source, const Var& base, const Shape& shape, Access access,
                   GradientRule rule);

/// A gather moves the two parts apart, which fuses best. A scatter moves them as pairs, so that it can write in place.
Var record_complex(Kind kind, Combine combine, const Var& source, const Var& base, Shape shape, Access access,
                   GradientRule rule) {
  if (kind == Kind::reindex) {
    return joined({record_indexed(kind, combine, real(source), real(base), shape, access, rule),
                   record_indexed(kind, combine, imag(source), imag(base), shape, access, rule)});
  }
  if (combine != Combine::add && combine != Combine::assign) require_real(name_of(combine), source.dtype());
  access.map.point.push_back(Index::coordinate(source.rank(), 2));
  for (Var& values : access.data) values = with_last_axis(values);
  shape.push_back(2);
  return view_as_complex(
      record_indexed(kind, combine, view_as_real(source), view_as_real(base), shape, std::move(access), rule));
}

Var record_indexed(Kind kind, Combine combine, const Var& source, const Var& base, const Shape& shape, Access access,
                   GradientRule rule) {
  if (is_complex(source.dtype())) return record_complex(kind, combine, source, base, shape, std::move(access), rule);
  if (access.map.point.empty()) access.map.point.emplace_back(0);  // The node of a tensor without axes has one.
  if (source.numel() == 0 || shape.numel() == 0) {
    // Nothing moves, and the ranges of the map's atoms may be empty.
    access = {{Point(access.map.point.size(), Index(-1))}};
  }
  Operands operands{&source, &base};
  for (const Var& values : access.data) operands.push_back(&values);
  const Operation operation{
      .kind = kind, .combine = combine, .detail = std::make_shared<const Detail>(std::move(access.map))};
  return record(operation, source.dtype(), shape, operands, rule, access.offsets);
}

Var scatter_sum(const Var& source, const Shape& shape, const Backward& backward) {
  return node::reindex_reduce(source, constant(0, source.dtype()), shape, access_of(backward), Combine::add);
}

/// Gathers, for each element of a scatter's source, the element of `cells` that it was scattered to.
Var at_source(const Var& cells, const Backward& backward) {
  return node::reindex(cells, backward.operand_shape(kSource), access_of(backward));
}

Var base_gradient(const Var& cells, const Backward& backward) {
  return summed_to(cells, backward.operand_shape(kBase));
}

/// Whether a gather reads no element twice, because each axis of the loop has an index that only it moves, as in a
/// slice or a transpose. The gradient then needs no additions, so a matmul can read it in place.
bool reads_each_once(const IndexMap& map, const Shape& loop) {
  for (int axis = 0; axis < loop.rank(); ++axis) {
    const auto is_other = [&](const Atom& atom) {
      return atom.kind != Atom::Kind::offset && !atom.is_coordinate(axis);
    };
    const auto is_own = [&](const Index& index) {
      return index.factor_of(axis) != 0 && !index.divides() && !index.mentions(is_other);
    };
    if (loop[axis] > 1 && std::ranges::none_of(map.point, is_own)) return false;
  }
  return true;
}

Var gather_gradient(const Backward& backward, int position) {
  if (position == kBase) return base_gradient(backward.upstream(), backward);
  const Var& upstream = backward.upstream();
  const Shape& shape = backward.operand_shape(kSource);
  const bool is_distinct = reads_each_once(backward.operation().map(), upstream.shape());
  // The gradient of a small slice, or of a gather by data, is added into the operand's gradient so far. If each were
  // padded with zeros first, n slices would take n passes over the whole.
  const bool adds_in_place =
      backward.operand_count() > kFirstData || upstream.numel() * kMostFusedParts < shape.numel();
  const Var sum = adds_in_place ? backward.take_sum_so_far() : Var{};
  if (!sum.defined()) {
    return node::reindex_reduce(upstream, constant(0, upstream.dtype()), shape, access_of(backward),
                                is_distinct ? Combine::assign : Combine::add, Cells::distinct);
  }
  if (!is_distinct || !is_half(sum.dtype()))
    return node::reindex_reduce(upstream, sum, shape, access_of(backward), Combine::add);
  // A scatter that adds would widen all of a 16-bit sum.
  return node::reindex_reduce(node::reindex(sum, upstream.shape(), access_of(backward)) + upstream, sum, shape,
                              access_of(backward), Combine::assign, Cells::distinct);
}

Var scatter_sum_gradient(const Backward& backward, int position) {
  return position == kBase ? base_gradient(backward.upstream(), backward) : at_source(backward.upstream(), backward);
}

/// The base gets no gradient where it was overwritten.
Var assign_gradient(const Backward& backward, int position) {
  const Var& upstream = backward.upstream();
  if (position == kSource) return at_source(upstream, backward);
  const Var zeros = constant(0, upstream.dtype(), backward.operand_shape(kSource));
  return base_gradient(node::reindex_reduce(zeros, upstream, upstream.shape(), access_of(backward), Combine::assign),
                       backward);
}

/// Of several elements that were assigned to one cell, only the last gets the gradient.
Var shared_assign_gradient(const Backward& backward, int position) {
  if (position == kBase) return assign_gradient(backward, position);
  const Shape& shape = backward.operand_shape(kSource);
  const Var writer = flat_position(shape, Axes::all(shape.rank()));
  const Var last_writer = node::reindex_reduce(writer, constant(0, writer.dtype()), backward.upstream().shape(),
                                               access_of(backward), Combine::assign);
  return where(equal(at_source(last_writer, backward), writer), at_source(backward.upstream(), backward), 0);
}

/// Splits each cell's gradient equally among the elements, the base's included, that equal its maximum or minimum.
Var scatter_extreme_gradient(const Backward& backward, int position) {
  const Var source = backward.operand(kSource), result = backward.result(),
            base_reaches = equal(backward.operand(kBase), result);
  const Var source_reaches = equal(source, node::reindex(result, source.shape(), access_of(backward)));
  const Var ties = node::reindex_reduce(cast(source_reaches, result.dtype()), cast(base_reaches, result.dtype()),
                                        result.shape(), access_of(backward), Combine::add);
  const Var share = backward.upstream() / maximum(ties, 1);
  if (position == kBase) return base_gradient(where(base_reaches, share, 0), backward);
  return where(source_reaches, at_source(share, backward), 0);
}

/// Each element's derivative is the product of its cell's other factors, which is found without dividing by 0.
Var scatter_product_gradient(const Backward& backward, int position) {
  const Var& upstream = backward.upstream();
  const auto product_of = [&](const Var& factors) {
    return node::reindex_reduce(factors, constant(1, upstream.dtype()), upstream.shape(), access_of(backward),
                                Combine::multiply);
  };
  const Var source = backward.operand(kSource);
  if (position == kBase) return base_gradient(upstream * product_of(source), backward);
  const Var is_zero = equal(source, 0), zero_count = cast(is_zero, Dtype::int32), nonzero = where(is_zero, 1, source);
  const Var others = at_source(upstream * backward.operand(kBase) * product_of(nonzero), backward) / nonzero;
  return where(equal(at_source(scatter_sum(zero_count, upstream.shape(), backward), backward), zero_count), others, 0);
}

GradientRule scatter_rule(Combine combine, Cells cells) {
  switch (combine) {
    case Combine::add: return {scatter_sum_gradient, Reads::nothing};
    case Combine::assign: return {cells == Cells::shared ? shared_assign_gradient : assign_gradient, Reads::nothing};
    case Combine::multiply: return {scatter_product_gradient, Reads::operands};
    case Combine::maximum:
    case Combine::minimum: return {scatter_extreme_gradient, Reads::everything};
    default: return {};
  }
}

Combine for_bools(Combine combine) {
  if (combine == Combine::add || combine == Combine::maximum) return Combine::bitwise_or;
  return combine == Combine::multiply || combine == Combine::minimum ? Combine::bitwise_and : combine;
}

}  // namespace

Index Access::add_data(Var values, Range range) {
  data.push_back(std::move(values));
  return Index::data(static_cast<int>(data.size()) - 1, range);
}

Index Access::add_offset(std::int64_t value, Range range) {
  if (range.low == range.high) return value;
  offsets.push_back(value);
  return Index::offset(offsets.size() - 1, range);
}

Var node::reindex(const Var& source, const Shape& shape, Access access, const Var& fill) {
  return record_indexed(Kind::reindex, Combine::add, source, fill.defined() ? fill : constant(0, source.dtype()), shape,
                        std::move(access), {gather_gradient, Reads::nothing});
}

Var node::reindex_reduce(const Var& source, const Var& base, const Shape& shape, Access access, Combine combine,
                         Cells cells) {
  const Dtype dtype = source.dtype();
  const Dtype wide = is_half(dtype) && combine != Combine::assign ? Dtype::float32 : dtype;
  if (dtype == Dtype::boolean) combine = for_bools(combine);
  return cast(record_indexed(Kind::reindex_reduce, combine, cast(source, wide), cast(base, wide), shape,
                             std::move(access), scatter_rule(combine, cells)),
              dtype);
}

Var with_part(Kind kind, const Var& whole, const Shape& shape, const Var& part, int axis, std::int64_t start) {
  if (kind == Kind::reindex) {
    Point point = coordinates_of(shape);
    point[axis] += -start;
    return node::reindex(part, shape, {{std::move(point)}}, whole);
  }
  Point point = coordinates_of(part.shape());
  point[axis] += start;
  return record_indexed(kind, Combine::assign, part, whole, shape, {{std::move(point)}},
                        {scatter_sum_gradient, Reads::nothing});
}

}  // namespace jute
