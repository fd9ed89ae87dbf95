#include "ops/shape/movement.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"

namespace jute {
namespace {

/// Returns x's shape with a 1 for each new axis that `dims` lists. It has at least as many axes as `target`.
Shape with_new_axes(const Var& x, const Shape& target, const Dims& dims) {
  const int rank = std::max(target.rank(), x.rank() + dims.size());
  if (rank > kMaxRank) refuse("broadcast", "{} axes are too many; the most is {}", rank, kMaxRank);
  Axes added;
  for (const std::int64_t dim : dims) {
    const int axis = checked_axis("broadcast", dim, target, rank - target.rank());
    if (added.has(axis)) refuse("broadcast", "dims {} name an axis twice", to_string(dims));
    added.add(axis);
  }
  Shape shape;
  int unplaced = x.rank();
  for (int axis = rank - 1; axis >= 0; --axis) {
    shape.insert(0, added.has(axis) || unplaced == 0 ? 1 : x.shape()[--unplaced]);
  }
  return shape;
}

/// Repeats axis k of x, seen as `shape`, counts[k] times: as a whole if `whole`, else element by element.
Var stretched(std::string_view op, const Var& x, const Shape& shape, const Dims& counts, bool whole) {
  Shape spaced, spread, result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (counts[axis] < 0) refuse(op, "a count of {} is negative", counts[axis]);
    result.push_back(checked_shape(op, {shape[axis], counts[axis]}).numel());
    spaced.push_back(shape[axis]);
    spread.push_back(shape[axis]);
    if (counts[axis] == 1) continue;
    const int position = spaced.size() - (whole ? 1 : 0);
    spaced.insert(position, 1);
    spread.insert(position, counts[axis]);
  }
  return node::reshape(node::broadcast(node::reshape(x, spaced), checked_shape(op, spread)), result);
}

/// Rolls by two shifted gathers, one filling the other's gap. Unlike an index with a remainder, they read contiguously.
Var rolled(const Var& x, int axis, std::int64_t shift) {
  const std::int64_t size = x.shape()[axis];
  if (size == 0) return x;
  shift = (shift % size + size) % size;
  const auto read_from = [&](std::int64_t start, const Var& fill) {
    Access access{{coordinates_of(x.shape())}};
    access.map.point[axis] += Index(start) - access.add_offset(shift, {0, size - 1});
    return node::reindex(x, x.shape(), std::move(access), fill);
  };
  // A kernel skips its bounds tests where the inner gather is in range, so that gather takes the longer part.
  return shift > size / 2 ? read_from(0, read_from(size, {})) : read_from(size, read_from(0, {}));
}

/// How far each element of the last two axes lies above the main diagonal.
Var height_above_diagonal(std::string_view op, const Var& x) {
  if (x.rank() < 2) refuse(op, "shape {} has fewer than two axes", to_string(x.shape()));
  const Shape matrix{x.shape()[x.rank() - 2], x.shape().back()};
  return coordinate(matrix, 1) - coordinate(matrix, 0);
}

enum class Border : std::uint8_t { constant, reflect, symmetric, replicate, circular };

Border checked_border(std::string_view mode) {
  if (mode == "constant") return Border::constant;
  if (mode == "reflect") return Border::reflect;
  if (mode == "symmetric") return Border::symmetric;
  if (mode == "replicate") return Border::replicate;
  if (mode == "circular") return Border::circular;
  refuse("pad", "mode is '{}'; expected constant, reflect, symmetric, replicate or circular", mode);
}

/// Returns the source index that `axis` of the padded `shape` reads, in a source axis of `size`.
Index padded_index(Access& access, Border border, const Shape& shape, int axis, std::int64_t size,
                   std::int64_t before) {
  Index shifted = Index::coordinate(axis, shape[axis]) - before;
  if (border == Border::constant || shifted.range().within(size)) return shifted;
  if (border == Border::circular) {
    // Cropping comes first, and only the remaining elements wrap around.
    const std::int64_t first = std::max<std::int64_t>(-before, 0),
                       period = std::min(size, shape[axis] - before) - first;
    if (period <= 0) refuse("pad", "cropping leaves nothing of axis {} to go round", axis);
    return floor_mod(shifted - first + (std::abs(before) / period + 1) * period, period) + first;
  }
  const Var position = coordinate(shape, axis, index_type(2 * (shape[axis] + size))) - before;
  if (border == Border::replicate) return access.add_data(clamp(position, 0, size - 1), {0, size - 1});
  const int repeated = border == Border::symmetric ? 1 : 0;
  const Var inside = minimum(maximum(position, -repeated - position), 2 * (size - 1) + repeated - position);
  return access.add_data(inside, {0, size - 1});
}

/// Pads the last axis of x, which is not cropped, with parts of itself. Vectors run along that axis. They read these
/// parts contiguously, where `padded_index` would make them gather every element.
Var with_margins(const Var& x, Border border, std::int64_t before, std::int64_t after) {
  const int axis = x.rank() - 1;
  const std::int64_t size = x.shape()[axis];
  Shape shape = x.shape();
  shape[axis] += before + after;
  Var whole = with_part(Kind::reindex, constant(0, x.dtype()), shape, x, axis, before);
  const auto add_margin = [&](std::int64_t start, std::int64_t width, std::int64_t edge, int outwards) {
    if (width == 0) return;
    Shape margin = shape;
    margin[axis] = width;
    Point point = coordinates_of(margin);
    const Index position = point[axis] + (start - before);
    point[axis] = edge;
    if (border == Border::circular) point[axis] = position - (outwards * size);
    if (border == Border::reflect) point[axis] = Index(2 * edge) - position;
    if (border == Border::symmetric) point[axis] = Index((2 * edge) + outwards) - position;
    whole = with_part(Kind::reindex, whole, shape, node::reindex(x, margin, {{std::move(point)}}), axis, start);
  };
  add_margin(0, before, 0, -1);
  add_margin(before + size, after, size - 1, 1);
  return whole;
}

}  // namespace

Var broadcast(const Var& x, const Shape& shape, const Dims& dims) {
  const Var aligned = dims.empty() ? x : node::reshape(x, with_new_axes(x, shape, dims));
  Shape target = shape;
  std::replace(target.begin(), target.end(), std::int64_t{-1}, std::int64_t{1});
  return node::broadcast(aligned, checked_broadcast("broadcast", aligned.shape(), checked_shape("broadcast", target)));
}

Var reshape(const Var& x, const Shape& shape) {
  const auto unknowns = std::count(shape.begin(), shape.end(), -1);
  if (unknowns > 1) refuse("reshape", "shape {} has more than one size of -1", to_string(shape));
  const auto with_unknown = [&](std::int64_t size) {
    Shape known = shape;
    std::replace(known.begin(), known.end(), std::int64_t{-1}, size);
    return checked_shape("reshape", known);
  };
  Shape result = with_unknown(1);
  if (unknowns == 1) {
    if (result.numel() == 0) refuse("reshape", "the -1 in shape {} could be any size", to_string(shape));
    result = with_unknown(x.numel() / result.numel());
  }
  if (result.numel() != x.numel()) {
    refuse("reshape", "the {} elements of shape {} do not fit shape {}", x.numel(), to_string(x.shape()),
           to_string(shape));
  }
  return node::reshape(x, result);
}

Var flatten(const Var& x, int start_dim, int end_dim) {
  Shape shape = x.has_axes() ? x.shape() : Shape{1};
  const int first = checked_axis("flatten", start_dim, shape), last = checked_axis("flatten", end_dim, shape);
  if (first > last) refuse("flatten", "start_dim {} comes after end_dim {}", start_dim, end_dim);
  shape[first] = shape.product(first, last + 1);
  for (int axis = last; axis > first; --axis) shape.erase(axis);
  return node::reshape(x, shape);
}

Var squeeze(const Var& x, const Dims& dims) {
  const Shape& shape = x.shape();
  const Axes listed = checked_axes("squeeze", dims, shape);
  Axes dropped;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!listed.has(axis)) continue;
    if (shape[axis] == 1) {
      dropped.add(axis);
    } else if (!dims.empty()) {
      refuse("squeeze", "axis {} of shape {} has size {}; expected 1", axis, to_string(shape), shape[axis]);
    }
  }
  return node::reshape(x, reduced_shape(shape, dropped, KeepDims::no));
}

Var unsqueeze(const Var& x, int dim) {
  Shape shape = x.shape();
  shape.insert(checked_axis("unsqueeze", dim, shape, 1), 1);
  return node::reshape(x, shape);
}

Var unsqueeze_all(const Var& x, const Dims& dims) {
  Dims axes;
  for (const std::int64_t dim : dims) axes.push_back(checked_axis("unsqueeze", dim, x.shape(), dims.size()));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end())
    refuse("unsqueeze", "dims {} name an axis twice", to_string(dims));
  Shape shape = x.shape();
  for (const std::int64_t axis : axes) shape.insert(static_cast<int>(axis), 1);
  return node::reshape(x, checked_shape("unsqueeze", shape));
}

Var atleast_1d(const Var& x) { return x.rank() >= 1 ? x : unsqueeze(x, 0); }
Var atleast_2d(const Var& x) { return x.rank() >= 2 ? x : unsqueeze(atleast_1d(x), 0); }
Var atleast_3d(const Var& x) { return x.rank() >= 3 ? x : unsqueeze(atleast_2d(x), -1); }

Var permute(const Var& x, const Dims& order) {
  const int rank = x.rank();
  if (!order.empty() && (order.size() != rank || checked_axes("permute", order, x.shape()) != Axes::all(rank))) {
    refuse("permute", "{} should name each axis of shape {} once", to_string(order), to_string(x.shape()));
  }
  Shape shape;
  Point point(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const int from = order.empty() ? rank - 1 - axis : checked_axis("permute", order[axis], x.shape());
    shape.push_back(x.shape()[from]);
    point[from] = Index::coordinate(axis, shape.back());
  }
  return node::reindex(x, shape, {{std::move(point)}});
}

Var transpose(const Var& x, int first, int second) {
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  std::swap(order[checked_axis("transpose", first, x.shape())], order[checked_axis("transpose", second, x.shape())]);
  return permute(x, order);
}

Var flip(const Var& x) { return node::reshape(flip(flatten(x), {0}), x.shape()); }

Var flip(const Var& x, const Dims& dims) {
  const Axes axes = dims.empty() ? Axes{} : checked_axes("flip", dims, x.shape());
  Point point = coordinates_of(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.has(axis)) point[axis] = Index(x.shape()[axis] - 1) - point[axis];
  }
  return node::reindex(x, x.shape(), {{std::move(point)}});
}

Var roll(const Var& x, const Dims& shifts, const Dims& dims) {
  if (dims.empty() && shifts.size() == 1) return node::reshape(rolled(flatten(x), 0, shifts[0]), x.shape());
  if (dims.size() != shifts.size()) {
    refuse("roll", "shifts {} and dims {} differ in length", to_string(shifts), to_string(dims));
  }
  Var result = x;
  for (int k = 0; k < shifts.size(); ++k) {
    result = rolled(result, checked_axis("roll", dims[k], x.shape()), shifts[k]);
  }
  return result;
}

Var repeat(const Var& x, const Dims& counts) {
  Shape shape = x.shape();
  Dims each = counts;
  while (shape.rank() < each.size()) shape.insert(0, 1);
  while (each.size() < shape.rank()) each.insert(0, 1);
  return stretched("repeat", x, shape, each, true);
}

Var repeat_interleave(const Var& x, std::int64_t count, int dim) {
  const int repeated = checked_axis("repeat_interleave", dim, x.shape());
  Dims each;
  for (int axis = 0; axis < x.rank(); ++axis) each.push_back(axis == repeated ? count : 1);
  return stretched("repeat_interleave", x, x.shape(), each, false);
}

Var tril(const Var& x, std::int64_t diagonal) { return masked_fill(x, height_above_diagonal("tril", x) > diagonal, 0); }
Var triu(const Var& x, std::int64_t diagonal) { return masked_fill(x, height_above_diagonal("triu", x) < diagonal, 0); }

Var pad(const Var& x, const Dims& widths, std::string_view mode, Scalar value) {
  const Border border = checked_border(mode);
  if (widths.size() % 2 != 0 || widths.size() > 2 * x.rank()) {
    refuse("pad", "widths {} should be pairs, at most one for each axis of shape {}", to_string(widths),
           to_string(x.shape()));
  }
  const auto axis_of = [&](int entry) { return x.rank() - 1 - entry / 2; };
  Shape shape = x.shape();
  for (int entry = 0; entry < widths.size(); ++entry) {
    const std::int64_t size = x.shape()[axis_of(entry)];
    std::int64_t widest = border == Border::constant || size > 0 ? kMaxElements : 0;
    if (border == Border::reflect) widest = std::max<std::int64_t>(size - 1, 0);
    if (border == Border::symmetric) widest = size;
    if (widths[entry] > widest || widths[entry] < -size) {
      refuse("pad", "a {} width of {} does not suit axis {} of shape {}", mode, widths[entry], axis_of(entry),
             to_string(x.shape()));
    }
    shape[axis_of(entry)] += widths[entry];
  }
  checked_shape("pad", shape);
  const auto fits = [&](std::int64_t width) { return width >= 0 && width <= x.shape().back(); };
  const bool has_margins = border != Border::constant && !widths.empty() && fits(widths[0]) && fits(widths[1]);
  const Var source = has_margins && shape.numel() > 0 ? with_margins(x, border, widths[0], widths[1]) : x;
  Access access{{coordinates_of(shape)}};
  for (int entry = has_margins ? 2 : 0; entry < widths.size() && shape.numel() > 0; entry += 2) {
    const int axis = axis_of(entry);
    access.map.point[axis] = padded_index(access, border, shape, axis, x.shape()[axis], widths[entry]);
  }
  return node::reindex(source, shape, std::move(access), as_var("pad", value, x.dtype()));
}

}  // namespace jute
