#include "ops/gather.h"

#include <algorithm>
#include <utility>

#include "ops/checks.h"
#include "ops/selection.h"

namespace jute {
namespace {

/// Element i is x[i], but for index[i] along `dim`.
Selection elements_at(std::string_view op, const Var& x, int dim, const Var& index) {
  const int indexed = checked_axis(op, dim, x.shape());
  bool fits = index.rank() == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) fits = axis == indexed || index.shape()[axis] <= x.shape()[axis];
  if (!fits) {
    refuse(op, "an index of shape {} should have the axes of shape {}, and be no larger except along dim {}",
           to_string(index.shape()), to_string(x.shape()), dim);
  }
  Selection selection{index.shape(), {{coordinates_of(index.shape())}}};
  selection.access.map.point[indexed] = selection.add_indices(op, index, x.shape()[indexed], 0);
  return selection;
}

/// x[:, ..., index], with `index` at `dim`.
Selection slices_at(std::string_view op, const Var& x, int dim, const Var& index) {
  const int indexed = checked_axis(op, dim, x.shape());
  Selection selection;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (axis == indexed) {
      selection.access.map.point.push_back(selection.add_indices(op, index, size, x.rank() - 1 - axis));
      selection.shape.append(index.shape());
    } else {
      selection.access.map.point.push_back(Index::coordinate(selection.shape.rank(), size));
      selection.shape.push_back(size);
    }
  }
  return selection;
}

Var chosen(const Var& x, Selection selection) { return gathered(x, selection.shape, std::move(selection.access)); }

/// The corner of `source` that has `shape`, if it is larger. Sizes of 1 are left to broadcast.
Var cropped(const Var& source, const Shape& shape) {
  if (source.rank() != shape.rank()) return source;
  Shape corner = source.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) corner[axis] = std::min(corner[axis], shape[axis]);
  return corner == source.shape() ? source : gathered(source, corner, {{coordinates_of(corner)}});
}

}  // namespace

Var gather(const Var& x, int dim, const Var& index) { return chosen(x, elements_at("gather", x, dim, index)); }

Var scatter(const Var& x, int dim, const Var& index, const Operand& source, std::string_view op) {
  Selection selection = elements_at("scatter", x, dim, index);
  if (source.is_number()) return written("scatter", x, std::move(selection), source, op);
  return written("scatter", x, std::move(selection), cropped(source.var(), index.shape()), op);
}

Var index_select(const Var& x, int dim, const Var& index) {
  return chosen(x, slices_at("index_select", x, dim, index));
}

Var index_add(const Var& x, int dim, const Var& index, const Var& source) {
  return written("index_add", x, slices_at("index_add", x, dim, index), source, "add");
}

Var embedding(const Var& index, const Var& weight) { return chosen(weight, slices_at("embedding", weight, 0, index)); }

}  // namespace jute
