#include "ops/index/sort.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/nodes.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

/// A sort node's indices are int32.
constexpr std::int64_t kLongestRow = INT32_MAX;

/// Returns, for each row along `axis`, the int32 indices of its first `count` elements in sorted order. The sort is
/// stable, NaN is the largest value, and a small `count` costs little more than reading the row.
Var sorted_indices(const Var& x, int axis, std::int64_t count, bool descending) {
  require_real("sort", x.dtype());
  const std::int64_t length = x.shape()[axis];
  if (length > kLongestRow) refuse("sort", "an axis of size {} is too long; expected at most {}", length, kLongestRow);
  Shape shape = x.shape();
  shape[axis] = count;
  if (shape.numel() == 0) return constant(0, Dtype::int32, shape);

  const std::int64_t outer = shape.product(0, axis), inner = shape.stride(axis);
  const auto axis_swapped = [&](const Var& rows, const Shape& three_axes) {
    return inner == 1 ? rows : transpose(node::reshape(rows, three_axes), 1, 2);
  };
  const Var keys = node::reshape(axis_swapped(x.stopped(), {outer, length, inner}), {outer * inner, length});
  const Var indices = record({.kind = Kind::sort, .combine = descending ? Combine::maximum : Combine::minimum},
                             Dtype::int32, {outer * inner, count}, {&keys});
  return node::reshape(axis_swapped(indices, {outer, inner, count}), shape);
}

/// Gathers x at `indices` along `axis`. The indices are in range, so nothing checks them.
Var taken_along(const Var& x, int axis, const Var& indices) {
  Access access{{coordinates_of(indices.shape())}};
  access.map.point[axis] = access.add_data(indices, {0, x.shape()[axis] - 1});
  return node::reindex(x, indices.shape(), std::move(access));
}

Found first_sorted(const Var& x, int axis, std::int64_t count, bool descending) {
  const Var indices = sorted_indices(x, axis, count, descending);
  return {taken_along(x, axis, indices), indices};
}

/// Returns the indices of a bool vector's true elements. They come first in a descending sort, which for bools runs as
/// a stream compaction. Only their count is read on the host.
Var compacted(const Var& truths) {
  const Var count = node::reduce(cast(truths, Dtype::int32), Combine::add, Axes::only(0), KeepDims::no);
  sync(std::array{truths, count});
  return sorted_indices(truths, 0, to_vector<std::int32_t>(count)[0], true);
}

/// Returns the row-major positions of the elements that are not 0. It syncs, and the host reads only their number.
Var nonzero_positions(const Var& x) {
  const std::int64_t size = x.numel();
  const Var truths = node::reshape(cast(x, Dtype::boolean), {size});
  if (size <= kLongestRow) return compacted(truths);
  std::vector<Var> parts;
  for (std::int64_t start = 0; start < size; start += kLongestRow) {
    const Shape part{std::min(kLongestRow, size - start)};
    parts.push_back(cast(compacted(node::reindex(truths, part, {{{coordinates_of(part)[0] + start}}})), Dtype::int64) +
                    start);
  }
  return concat(parts, 0);
}

}  // namespace

std::vector<Var> where(const Var& condition, Dtype dtype) {
  require_integer("nonzero", dtype);
  require_axes("nonzero", "x", condition);
  std::vector<Var> indices(condition.rank());
  Var rest = nonzero_positions(condition);
  for (int axis = condition.rank() - 1; axis > 0; --axis) {
    const std::int64_t size = condition.shape()[axis];
    const Var outer = floor_divide(rest, size);
    indices[axis] = cast(rest - outer * size, dtype);
    rest = outer;
  }
  indices[0] = cast(rest, dtype);
  return indices;
}

Var nonzero(const Var& x, Dtype dtype) { return stack(where(x, dtype), 1); }

Found sort(const Var& x, int dim, bool descending) {
  const int axis = checked_axis("sort", dim, x.shape());
  return first_sorted(x, axis, x.shape()[axis], descending);
}

Found topk(const Var& x, std::int64_t k, int dim, bool largest) {
  if (k < 0) refuse("topk", "k is {}; expected at least 0", k);
  const int axis = checked_axis("topk", dim, x.shape());
  return first_sorted(x, axis, std::min(k, x.shape()[axis]), largest);
}

}  // namespace jute
