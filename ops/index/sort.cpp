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

/// A sort node's places are int32.
constexpr std::int64_t kLongestRow = INT32_MAX;

Found first_sorted(const Var& x, int axis, std::int64_t count, bool descending) {
  const Var places = sorted_places(x, axis, count, descending);
  return {taken_along(x, axis, places), places};
}

/// The true elements are the first in a descending sort, which for bools is a compaction.
Var compacted(const Var& truths) {
  const Var count = folded(cast(truths, Dtype::int32), Combine::add, Axes::only(0), KeepDims::no);
  sync(std::array{truths, count});
  return sorted_places(truths, 0, to_vector<std::int32_t>(count)[0], true);
}

}  // namespace

Var sorted_places(const Var& x, int axis, std::int64_t count, bool descending) {
  const std::int64_t length = x.shape()[axis];
  if (length > kLongestRow) refuse("sort", "an axis of size {} is too long; expected at most {}", length, kLongestRow);
  Shape shape = x.shape();
  shape[axis] = count;
  if (shape.numel() == 0) return constant(0, Dtype::int32, shape);

  const std::int64_t outer = shape.product(0, axis), inner = shape.stride(axis);
  const auto turned = [&](const Var& rows, const Shape& three_axes) {
    return inner == 1 ? rows : transpose(reshaped(rows, three_axes), 1, 2);
  };
  const Var keys = reshaped(turned(x.stopped(), {outer, length, inner}), {outer * inner, length});
  const Var places = record({.kind = Kind::sort, .combine = descending ? Combine::maximum : Combine::minimum},
                            Dtype::int32, {outer * inner, count}, {&keys});
  return reshaped(turned(places, {outer, inner, count}), shape);
}

Var taken_along(const Var& x, int axis, const Var& places) {
  Access access{{coordinates_of(places.shape())}};
  access.map.point[axis] = access.add_data(places, {0, x.shape()[axis] - 1});
  return gathered(x, places.shape(), std::move(access));
}

Var true_places(const Var& x) {
  const std::int64_t size = x.numel();
  const Var truths = reshaped(cast(x, Dtype::boolean), {size});
  if (size <= kLongestRow) return compacted(truths);
  std::vector<Var> parts;
  for (std::int64_t start = 0; start < size; start += kLongestRow) {
    const Shape part{std::min(kLongestRow, size - start)};
    parts.push_back(cast(compacted(gathered(truths, part, {{{coordinates_of(part)[0] + start}}})), Dtype::int64) +
                    start);
  }
  return concat(parts, 0);
}

std::vector<Var> where(const Var& condition, Dtype dtype) {
  require_integer("nonzero", dtype);
  std::vector<Var> places(condition.rank());
  Var rest = true_places(condition);
  for (int axis = condition.rank() - 1; axis > 0; --axis) {
    const std::int64_t size = condition.shape()[axis];
    const Var outer = floor_divide(rest, size);
    places[axis] = cast(rest - outer * size, dtype);
    rest = outer;
  }
  places[0] = cast(rest, dtype);
  return places;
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
