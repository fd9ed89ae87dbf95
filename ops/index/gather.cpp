#include "ops/index/gather.h"

#include <algorithm>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/index/selection.h"
#include "ops/index/subscript.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

/// Selects as `gather` does: element i is x[i], with its coordinate along `dim` replaced by index[i].
Selection elements_at(std::string_view op, const Var& x, int dim, const Var& index) {
  bool fits = index.rank() <= x.rank();
  const int indexed = checked_axis(op, dim, fits ? index.shape() : x.shape());
  Shape shape = x.shape();
  for (int axis = 0; fits && axis < index.rank(); ++axis) {
    shape[axis] = index.shape()[axis];
    fits = axis == indexed || shape[axis] <= x.shape()[axis];
  }
  if (!fits) {
    refuse(op, "an index of shape {} should have at most the axes of shape {}, and be no larger except along dim {}",
           to_string(index.shape()), to_string(x.shape()), dim);
  }
  Selection selection{checked_shape(op, shape), {{coordinates_of(shape)}}};
  selection.access.map.point[indexed] = selection.add_indices(op, index, x.shape()[indexed], x.rank() - index.rank());
  return selection;
}

/// Returns an Index that reads `indices`, followed by `trailing` axes of size 1. A value out of range is no error.
Index unchecked(Access& access, const Var& indices, int trailing) {
  Shape aligned = indices.shape();
  for (int axis = 0; axis < trailing; ++axis) aligned.push_back(1);
  const Dtype dtype = promote(indices.dtype(), Dtype::int32) == Dtype::int32 ? Dtype::int32 : Dtype::int64;
  return access.add_data(node::reshape(cast(indices, dtype), aligned), {});
}

/// Selects x[:, ..., index], with `index` at `dim`.
Selection slices_at(std::string_view op, const Var& x, int dim, const Var& index, bool checked = true) {
  const int indexed = checked_axis(op, dim, x.shape());
  Selection selection;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (axis == indexed) {
      const int trailing = x.rank() - 1 - axis;
      selection.access.map.point.push_back(checked ? selection.add_indices(op, index, size, trailing)
                                                   : unchecked(selection.access, index, trailing));
      selection.shape.append(index.shape());
    } else {
      selection.access.map.point.push_back(Index::coordinate(selection.shape.rank(), size));
      selection.shape.push_back(size);
    }
  }
  return selection;
}

Var read_selection(const Var& x, Selection selection) {
  return node::reindex(x, selection.shape, std::move(selection.access));
}

/// Crops a scatter's `source` where it is larger than `index`. Sizes of 1, and fewer axes than x's, are left to
/// broadcast.
Var cropped(const Var& source, const Var& index, const Var& x) {
  if (source.rank() != x.rank()) return source;
  Shape corner = source.shape();
  for (int axis = 0; axis < index.rank(); ++axis) corner[axis] = std::min(corner[axis], index.shape()[axis]);
  return corner == source.shape() ? source : node::reindex(source, corner, {{coordinates_of(corner)}});
}

Combine checked_reduction(std::string_view op, std::string_view reduce) {
  if (reduce == "sum" || reduce == "mean") return Combine::add;
  if (reduce == "prod") return Combine::multiply;
  if (reduce == "amax") return Combine::maximum;
  if (reduce == "amin") return Combine::minimum;
  refuse(op, "reduce is '{}'; expected sum, prod, mean, amax or amin", reduce);
}

/// Selects as `gather_nd` does.
Selection slices_at_points(std::string_view op, const Var& x, const Var& indices) {
  require_axes(op, "indices", indices);
  const std::int64_t depth = indices.shape().back();
  if (depth > x.rank()) {
    refuse(op, "indices of shape {} hold {} coordinates each, but shape {} has fewer axes", to_string(indices.shape()),
           depth, to_string(x.shape()));
  }
  Selection selection{indices.shape(), {}};
  selection.shape.pop_back();
  const Shape points = selection.shape;
  const int trailing = x.rank() - static_cast<int>(depth);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (axis < depth) {
      const Var coordinates = node::reshape(narrow(indices, -1, axis, 1), points);
      selection.access.map.point.push_back(selection.add_indices(op, coordinates, size, trailing));
    } else {
      selection.access.map.point.push_back(Index::coordinate(selection.shape.rank(), size));
      selection.shape.push_back(size);
    }
  }
  selection.shape = checked_shape(op, selection.shape);
  return selection;
}

Var segmented(std::string_view op, const Var& x, const Var& ids, std::int64_t count, Combine combine) {
  require_integer(op, ids.dtype());
  if (ids.rank() > x.rank() || !std::equal(ids.shape().begin(), ids.shape().end(), x.shape().begin())) {
    refuse(op, "ids of shape {} should have the leading axes of shape {}", to_string(ids.shape()),
           to_string(x.shape()));
  }
  Shape shape{count};
  Access access;
  access.map.point = {unchecked(access, ids, x.rank() - ids.rank())};
  for (int axis = ids.rank(); axis < x.rank(); ++axis) {
    shape.push_back(x.shape()[axis]);
    access.map.point.push_back(Index::coordinate(axis, shape.back()));
  }
  const bool widens = combine == Combine::add ? !is_inexact(x.dtype()) : x.dtype() == Dtype::boolean;
  const Var source = widens ? cast(x, accumulator_type(x.dtype())) : x;
  return node::reindex_reduce(source, identity(combine, source.dtype()), checked_shape(op, shape), std::move(access),
                              combine);
}

Access block_at(std::string_view op, const Var& x, const Var& starts, const Shape& sizes) {
  require_integer(op, starts.dtype());
  bool fits = sizes.rank() == x.rank() && starts.numel() == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) fits = sizes[axis] >= 0 && sizes[axis] <= x.shape()[axis];
  if (!fits) {
    refuse(op, "{} starts and a block of shape {} do not suit shape {}", starts.numel(), to_string(sizes),
           to_string(x.shape()));
  }
  Access access{{coordinates_of(sizes)}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t room = x.shape()[axis] - sizes[axis];
    if (room == 0) continue;
    const Var start = clamp(cast(narrow(flatten(starts), 0, axis, 1), Dtype::int64), 0, room);
    access.map.point[axis] += access.add_data(cast(start, index_type(room)), {0, room});
  }
  return access;
}

}  // namespace

Var gather(const Var& x, int dim, const Var& index) { return read_selection(x, elements_at("gather", x, dim, index)); }

Var scatter(const Var& x, int dim, const Var& index, const Operand& source, std::string_view op) {
  Selection selection = elements_at("scatter", x, dim, index);
  if (source.is_number()) return write_selection("scatter", x, std::move(selection), source, op);
  return write_selection("scatter", x, std::move(selection), cropped(source.var(), index, x), op);
}

Var scatter_reduce(const Var& x, int dim, const Var& index, const Var& source, std::string_view reduce,
                   bool include_self) {
  constexpr std::string_view kOp = "scatter_reduce";
  const Combine combine = checked_reduction(kOp, reduce);
  const Selection selection = elements_at(kOp, x, dim, index);
  const auto scattered = [&](const Var& base, const Operand& values, Combine how) {
    const Var start = include_self ? base : write_selection(kOp, base, selection, identity(how, base.dtype()), "void");
    return write_selection(kOp, start, selection, values, name_of(how));
  };
  const Var values = cropped(source, index, x);
  if (reduce != "mean") return scattered(x, values, combine);
  const Var sums = scattered(cast(x, accumulator_type(x.dtype())), values, combine);
  const Var counts = scattered(constant(1, index_type(index.numel() + 1), x.shape()), 1, combine);
  return cast(is_float(x.dtype()) ? sums / cast(counts, sums.dtype()) : floor_divide(sums, counts), x.dtype());
}

Var index_select(const Var& x, int dim, const Var& index) {
  return read_selection(x, slices_at("index_select", x, dim, index));
}

Var index_add(const Var& x, int dim, const Var& index, const Var& source) {
  return write_selection("index_add", x, slices_at("index_add", x, dim, index), source, "add");
}

Var embedding(const Var& index, const Var& weight) {
  return read_selection(weight, slices_at("embedding", weight, 0, index));
}

Var index_fill(const Var& x, int dim, const Var& index, const Operand& value) {
  return write_selection("index_fill", x, slices_at("index_fill", x, dim, index), value, "void");
}

Var take(const Var& x, const Var& index, std::optional<int> dim, const std::optional<Scalar>& fill) {
  const Var source = dim ? x : flatten(x);
  Selection selection = slices_at("take", source, dim.value_or(0), index, !fill);
  return node::reindex(source, selection.shape, std::move(selection.access),
                       as_var("take", fill.value_or(0), x.dtype()));
}

Var masked_select(const Var& x, const Var& mask) {
  const Shape shape = checked_broadcast("masked_select", x.shape(), mask.shape());
  const Subscript subscripts[] = {flatten(node::broadcast(cast(mask, Dtype::boolean), shape))};
  return getitem(flatten(node::broadcast(x, shape)), subscripts);
}

Var gather_nd(const Var& x, const Var& indices) { return read_selection(x, slices_at_points("gather_nd", x, indices)); }

Var scatter_nd(const Var& x, const Var& indices, const Operand& updates, std::string_view op) {
  constexpr std::string_view kOp = "scatter_nd";
  if (op == "subtract") return scatter_nd(x, indices, -as_var(kOp, updates, x.dtype()), "add");
  return write_selection(kOp, x, slices_at_points(kOp, x, indices), updates, op);
}

Var segment_sum(const Var& x, const Var& ids, std::int64_t count) {
  return segmented("segment_sum", x, ids, count, Combine::add);
}

Var segment_max(const Var& x, const Var& ids, std::int64_t count) {
  return segmented("segment_max", x, ids, count, Combine::maximum);
}

Var segment_min(const Var& x, const Var& ids, std::int64_t count) {
  return segmented("segment_min", x, ids, count, Combine::minimum);
}

Var dynamic_slice(const Var& x, const Var& starts, const Shape& sizes) {
  return node::reindex(x, sizes, block_at("dynamic_slice", x, starts, sizes));
}

Var dynamic_update_slice(const Var& x, const Var& update, const Var& starts) {
  return node::reindex_reduce(cast(update, x.dtype()), x, x.shape(),
                              block_at("dynamic_update_slice", x, starts, update.shape()), Combine::assign,
                              Cells::distinct);
}

}  // namespace jute
