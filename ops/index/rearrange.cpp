#include "ops/index/rearrange.h"

#include <algorithm>
#include <cstdlib>

#include "jit/ir/sizes.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/nodes.h"
#include "ops/index/gather.h"
#include "ops/index/ranks.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

/// Checks a pixel shuffle's arguments, and returns whether `mode` is "DCR".
bool checked_depth_first(std::string_view op, const Var& x, std::int64_t factor, std::string_view mode) {
  if (x.rank() < 3) refuse(op, "the shape is {}; expected [..., C, H, W]", to_string(x.shape()));
  if (mode != "CRD" && mode != "DCR") refuse(op, "mode is '{}'; expected CRD or DCR", mode);
  checked_per_axis(op, "factor", {factor}, 1, 1);
  return mode == "DCR";
}

/// Splits the last three axes of x into `parts`, permutes those by `order`, and merges them into `merged`.
Var regrouped(const Var& x, const Dims& parts, const Dims& order, const Dims& merged) {
  const int lead = x.rank() - 3;
  Shape split(std::span<const std::int64_t>(x.shape()).first(lead)), shape = split;
  split.append(parts);
  shape.append(merged);
  Dims axes;
  for (int axis = 0; axis < split.rank(); ++axis) axes.push_back(axis < lead ? axis : lead + order[axis - lead]);
  return node::reshape(permute(node::reshape(x, split), axes), shape);
}

/// The geometry that `space_to_batch` and its inverse share.
struct Blocks {
  Blocks(std::string_view op, const Var& x, const Dims& given, const Padding& padding) {
    if (x.rank() < 3) refuse(op, "the shape is {}; expected [N, C, ...]", to_string(x.shape()));
    if (padding.is_named()) refuse(op, "expected widths, and no padding by name");
    block.append(checked_per_axis(op, "block", given, x.rank() - 2, 1));
    checked_shape(op, block);
    margins = padding.margins(op, block, block, block);
  }

  /// Splits the shape `batched`, of the side with the larger batch, into the loop [block..., N, C, spatial...].
  Shape loop(const Shape& batched) const {
    Shape shape = block;
    shape.append(batched);
    shape[block.rank()] /= block.numel();
    return shape;
  }

  /// Maps each point of `loop` to its coordinates on the side with the larger spatial axes.
  Access in_space(const Shape& loop) const {
    const Point at = coordinates_of(loop);
    Point point(at.begin() + block.rank(), at.end());
    for (int axis = 0; axis < block.rank(); ++axis) {
      point[2 + axis] = point[2 + axis] * block[axis] + at[axis] - margins.before[axis];
    }
    return {{std::move(point)}};
  }

  Shape block;
  Margins margins;
};

}  // namespace

Var diagonal(const Var& x, std::int64_t offset, int dim1, int dim2) {
  const int rows = checked_axis("diagonal", dim1, x.shape()), columns = checked_axis("diagonal", dim2, x.shape());
  if (rows == columns) refuse("diagonal", "dim1 {} and dim2 {} are one axis", dim1, dim2);
  offset = std::clamp(offset, -x.shape()[rows], x.shape()[columns]);
  const std::int64_t top = std::max<std::int64_t>(-offset, 0), left = std::max<std::int64_t>(offset, 0);
  Shape shape;
  Point point(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == rows || axis == columns) continue;
    point[axis] = Index::coordinate(shape.rank(), x.shape()[axis]);
    shape.push_back(x.shape()[axis]);
  }
  shape.push_back(std::min(x.shape()[rows] - top, x.shape()[columns] - left));
  const Index along = Index::coordinate(shape.rank() - 1, shape.back());
  point[rows] = along + top;
  point[columns] = along + left;
  return node::reindex(x, shape, {{std::move(point)}});
}

Var diag(const Var& x, std::int64_t offset) {
  if (x.rank() < 1 || x.rank() > 2)
    refuse("diag", "the shape is {}; expected a vector or a matrix", to_string(x.shape()));
  if (x.rank() == 2) return diagonal(x, offset);
  const std::int64_t size = x.numel() + std::abs(std::clamp(offset, -kMaxElements, kMaxElements));
  const Shape shape = checked_shape("diag", {size, size});
  const Var columns = node::reindex(x, {size}, {{{Index::coordinate(0, size) - std::max<std::int64_t>(offset, 0)}}});
  return masked_fill(node::broadcast(columns, shape), not_equal(coordinate(shape, 1) - coordinate(shape, 0), offset),
                     0);
}

std::vector<Var> meshgrid(std::span<const Var> vectors, std::string_view indexing) {
  if (indexing != "ij" && indexing != "xy") refuse("meshgrid", "indexing is '{}'; expected ij or xy", indexing);
  const int count = static_cast<int>(vectors.size());
  const auto axis_of = [&](int position) {
    return indexing == "xy" && count > 1 && position < 2 ? 1 - position : position;
  };
  Shape shape;
  for (int axis = 0; axis < count; ++axis) {
    const Var& vector = vectors[axis_of(axis)];
    if (vector.rank() != 1) refuse("meshgrid", "expected vectors, but one has shape {}", to_string(vector.shape()));
    shape.push_back(vector.numel());
  }
  checked_shape("meshgrid", shape);
  std::vector<Var> grids;
  grids.reserve(count);
  for (int position = 0; position < count; ++position) {
    const int axis = axis_of(position);
    grids.push_back(node::reindex(vectors[position], shape, {{{Index::coordinate(axis, shape[axis])}}}));
  }
  return grids;
}

Var cartesian_prod(std::span<const Var> vectors) {
  constexpr std::string_view kOp = "cartesian_prod";
  if (vectors.empty()) refuse(kOp, "there are no vectors");
  for (const Var& vector : vectors) {
    if (vector.rank() != 1) refuse(kOp, "expected vectors, but one has shape {}", to_string(vector.shape()));
  }
  return vectors.size() == 1 ? vectors[0].alias() : flatten(stack(meshgrid(vectors), -1), 0, -2);
}

Var block_diag(std::span<const Var> blocks) {
  if (blocks.empty()) refuse("block_diag", "there are no blocks");
  std::vector<Var> bands;
  std::int64_t width = 0;
  for (const Var& block : blocks) {
    if (block.rank() > 2) refuse("block_diag", "a block of shape {} has more than two axes", to_string(block.shape()));
    bands.push_back(atleast_2d(block));
    width += bands.back().shape()[1];
  }
  std::int64_t start = 0;
  for (Var& band : bands) {
    const std::int64_t end = start + band.shape()[1];
    band = pad(band, {start, width - end});
    start = end;
  }
  return concat(bands);
}

Var one_hot(const Var& x, std::optional<std::int64_t> classes, int dim, Scalar on, Scalar off) {
  constexpr std::string_view kOp = "one_hot";
  const int axis = checked_axis(kOp, dim, x.shape(), 1);
  if (!classes && x.numel() == 0) refuse(kOp, "there are no elements to count the classes by; give num_classes");
  Shape shape = x.shape();
  shape.insert(axis, classes ? *classes : to_vector<std::int64_t>(max(x))[0] + 1);
  Dtype dtype = x.dtype() == Dtype::boolean ? Dtype::int32 : x.dtype();
  if (!is_inexact(dtype) && (is_float(on.dtype()) || is_float(off.dtype()))) dtype = Dtype::float32;
  const Var position = coordinate(checked_shape(kOp, shape), axis);
  const Var label = unsqueeze(is_float(x.dtype()) ? cast(x, position.dtype()) : x, axis);
  return where(equal(label, position), as_var(kOp, on, dtype), as_var(kOp, off, dtype));
}

Var reverse_sequence(const Var& x, const Var& lengths, int seq_dim, int batch_dim) {
  constexpr std::string_view kOp = "reverse_sequence";
  const int sequence = checked_axis(kOp, seq_dim, x.shape()), batch = checked_axis(kOp, batch_dim, x.shape());
  if (sequence == batch) refuse(kOp, "seq_dim {} and batch_dim {} are one axis", seq_dim, batch_dim);
  require_integer(kOp, lengths.dtype());
  if (lengths.numel() != x.shape()[batch]) {
    refuse(kOp, "lengths has shape {}; expected [{}]", to_string(lengths.shape()), x.shape()[batch]);
  }
  const Var position = coordinate(x.shape(), sequence),
            length = node::reshape(lengths, coordinate(x.shape(), batch).shape());
  // A length past the end makes an index that `gather` reports.
  return gather(x, sequence, node::broadcast(where(position < length, length - 1 - position, position), x.shape()));
}

Var repeat_each(const Var& x, const Var& counts, int dim) {
  constexpr std::string_view kOp = "repeat_interleave";
  const std::int64_t size = x.shape()[checked_axis(kOp, dim, x.shape())];
  require_integer(kOp, counts.dtype());
  if (counts.shape() != Shape{size})
    refuse(kOp, "repeats has shape {}; expected [{}]", to_string(counts.shape()), size);
  if (size == 0) return x;
  const std::int64_t least = to_vector<std::int64_t>(min(counts))[0];
  if (least < 0) refuse(kOp, "a count of {} is negative", least);
  const std::int64_t total = to_vector<std::int64_t>(sum(cast(counts, Dtype::int64)))[0];
  const Var position = coordinate(checked_shape(kOp, {total}), 0);
  return index_select(x, dim, searchsorted(cumsum(cast(counts, position.dtype())), position, true));
}

Var dilated(const Var& x, const Dims& gaps, const Var& fill) {
  const int first = x.rank() - gaps.size();
  Shape shape = x.shape();
  IndexMap map{coordinates_of(shape)};
  for (int axis = first; axis < x.rank(); ++axis) {
    const std::int64_t step = gaps[axis - first] + 1;
    if (step == 1 || shape[axis] <= 1) continue;
    shape[axis] = checked_shape("pad", {shape[axis] - 1, step}).numel() + 1;
    const Index position = Index::coordinate(axis, shape[axis]);
    map.point[axis] = floor_div(position, step);
    map.bounds.push_back({floor_mod(position, step), 1});
  }
  return map.bounds.empty() ? x : node::reindex(x, checked_shape("pad", shape), {std::move(map)}, fill);
}

Var pixel_shuffle(const Var& x, std::int64_t factor, std::string_view mode) {
  const bool depth_first = checked_depth_first("pixel_shuffle", x, factor, mode);
  const std::int64_t depth = x.shape()[x.rank() - 3], h = x.shape()[x.rank() - 2], w = x.shape().back();
  const std::int64_t r = factor, c = depth / (r * r);
  if (c * r * r != depth) {
    refuse("pixel_shuffle", "the channels of shape {} are no multiple of {}", to_string(x.shape()), r * r);
  }
  const Dims merged{c, h * r, w * r};
  return depth_first ? regrouped(x, {r, r, c, h, w}, {2, 3, 0, 4, 1}, merged)
                     : regrouped(x, {c, r, r, h, w}, {0, 3, 1, 4, 2}, merged);
}

Var pixel_unshuffle(const Var& x, std::int64_t factor, std::string_view mode) {
  const bool depth_first = checked_depth_first("pixel_unshuffle", x, factor, mode);
  const std::int64_t c = x.shape()[x.rank() - 3], h = x.shape()[x.rank() - 2], w = x.shape().back(), r = factor;
  if (h % r != 0 || w % r != 0) {
    refuse("pixel_unshuffle", "the last two sizes of shape {} are no multiples of {}", to_string(x.shape()), r);
  }
  return regrouped(x, {c, h / r, r, w / r, r}, depth_first ? Dims{2, 4, 0, 1, 3} : Dims{0, 2, 4, 1, 3},
                   {c * r * r, h / r, w / r});
}

Var space_to_batch(const Var& x, const Dims& block, const Padding& padding) {
  constexpr std::string_view kOp = "space_to_batch";
  const Blocks blocks(kOp, x, block, padding);
  Shape shape = x.shape();
  shape[0] *= blocks.block.numel();
  for (int axis = 0; axis < blocks.block.rank(); ++axis) {
    const std::int64_t padded = shape[2 + axis] + blocks.margins.before[axis] + blocks.margins.after[axis];
    if (padded % blocks.block[axis] != 0) {
      refuse(kOp, "shape {} with its padding is no whole number of blocks {}", to_string(x.shape()), to_string(block));
    }
    shape[2 + axis] = padded / blocks.block[axis];
  }
  const Shape loop = checked_shape(kOp, blocks.loop(shape));
  return node::reshape(node::reindex(x, loop, blocks.in_space(loop)), shape);
}

Var batch_to_space(const Var& x, const Dims& block, const Padding& crops) {
  constexpr std::string_view kOp = "batch_to_space";
  const Blocks blocks(kOp, x, block, crops);
  if (x.shape()[0] % blocks.block.numel() != 0) {
    refuse(kOp, "the batch of shape {} is no multiple of {}", to_string(x.shape()), blocks.block.numel());
  }
  Shape shape = x.shape();
  shape[0] /= blocks.block.numel();
  for (int axis = 0; axis < blocks.block.rank(); ++axis) {
    shape[2 + axis] = shape[2 + axis] * blocks.block[axis] - blocks.margins.before[axis] - blocks.margins.after[axis];
    if (shape[2 + axis] < 0) refuse(kOp, "the crops are wider than axis {} of the result", 2 + axis);
  }
  const Shape loop = checked_shape(kOp, blocks.loop(x.shape()));
  return node::reindex_reduce(node::reshape(x, loop), constant(0, x.dtype()), shape, blocks.in_space(loop),
                              Combine::assign, Cells::distinct);
}

Var make_grid(const Var& images, std::int64_t per_row, std::int64_t padding, Scalar pad_value) {
  constexpr std::string_view kOp = "make_grid";
  if (images.rank() != 4) refuse(kOp, "the shape is {}; expected [N, C, H, W]", to_string(images.shape()));
  checked_per_axis(kOp, "nrow", {per_row}, 1, 1);
  checked_per_axis(kOp, "padding", {padding}, 1, 0);
  const Shape& sizes = images.shape();
  const std::int64_t rows = ceil_div(sizes[0], per_row), high = sizes[2] + padding, wide = sizes[3] + padding;
  const Shape cells = checked_shape(kOp, {sizes[1], rows, high, per_row, wide});
  const Point at = coordinates_of(cells);
  const Var tiles = node::reindex(images, cells, {{{at[1] * per_row + at[3], at[0], at[2] - padding, at[4] - padding}}},
                                  as_var(kOp, pad_value, images.dtype()));
  return pad(node::reshape(tiles, {sizes[1], rows * high, per_row * wide}), {0, padding, 0, padding}, "constant",
             pad_value);
}

}  // namespace jute
