#include "ops/search.h"

#include <algorithm>
#include <cmath>

#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/join.h"
#include "ops/nodes.h"
#include "ops/promotion.h"

namespace jute {
namespace {

/// The coordinates of the true elements, as [count, rank].
template <class Place>
Var true_places(const Var& mask) {
  const auto memory = read(mask);
  const std::span truths(static_cast<const std::uint8_t*>(memory.get()), mask.numel());
  const Shape& shape = mask.shape();
  const std::int64_t count = std::ssize(truths) - std::ranges::count(truths, 0);
  FreshVar found = make_buffer(dtype_of<Place>(), {count, shape.rank()});
  auto* next = static_cast<Place*>(found.data);
  std::vector<Place> place(shape.rank());
  for (const std::uint8_t truth : truths) {
    if (truth != 0) next = std::ranges::copy(place, next).out;
    for (int axis = shape.rank() - 1; axis >= 0 && ++place[axis] == shape[axis]; --axis) place[axis] = 0;
  }
  return std::move(found.var);
}

/// For each row along `axis`, the places of its first `count` elements in sorted order.
template <class Key>
Var sorted_places(const Var& x, int axis, std::int64_t count, bool descending) {
  const auto memory = read(cast(x.stopped(), dtype_of<Key>()));
  const auto* keys = static_cast<const Key*>(memory.get());
  Shape shape = x.shape();
  const std::int64_t length = shape[axis], outer = shape.product(0, axis), inner = shape.stride(axis);
  shape[axis] = count;
  FreshVar found = make_buffer(Dtype::int64, shape);
  auto* places = static_cast<std::int64_t*>(found.data);

  struct Entry {
    Key key;
    std::int64_t place;
  };
  const auto smaller = [](Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const auto before = [&](const Entry& a, const Entry& b) {
    if (smaller(a.key, b.key)) return !descending;
    return smaller(b.key, a.key) ? descending : a.place < b.place;
  };
  std::vector<Entry> row(length);
  for (std::int64_t number = 0; number < outer * inner; ++number) {
    const std::int64_t block = number / inner, column = number % inner;
    for (std::int64_t place = 0; place < length; ++place) {
      row[place] = {keys[(block * length + place) * inner + column], place};
    }
    std::nth_element(row.begin(), row.begin() + count, row.end(), before);
    std::sort(row.begin(), row.begin() + count, before);
    for (std::int64_t rank = 0; rank < count; ++rank) places[(block * count + rank) * inner + column] = row[rank].place;
  }
  return cast(found.var, index_type(length));
}

Found first_sorted(const Var& x, int axis, std::int64_t count, bool descending) {
  Var places;
  switch (x.dtype()) {
    case Dtype::uint64: places = sorted_places<std::uint64_t>(x, axis, count, descending); break;
    case Dtype::float64: places = sorted_places<double>(x, axis, count, descending); break;
    default:
      places = is_float(x.dtype()) ? sorted_places<float>(x, axis, count, descending)
                                   : sorted_places<std::int64_t>(x, axis, count, descending);
  }
  Access access{{coordinates_of(places.shape())}};
  access.map.point[axis] = access.add_data(places, {0, x.shape()[axis] - 1});
  return {gathered(x, places.shape(), std::move(access)), places};
}

}  // namespace

Var nonzero(const Var& x, Dtype dtype) {
  require_integer("nonzero", dtype);
  const Var mask = cast(x, Dtype::boolean);
  const bool wide = dtype == Dtype::int64 || index_type(std::ranges::max(x.shape())) == Dtype::int64;
  return wide ? true_places<std::int64_t>(mask) : cast(true_places<std::int32_t>(mask), dtype);
}

std::vector<Var> where(const Var& condition, Dtype dtype) { return unbind(nonzero(condition, dtype), 1); }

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
