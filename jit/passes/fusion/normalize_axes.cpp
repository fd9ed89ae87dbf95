#include "jit/passes/fusion/normalize_axes.h"

#include <algorithm>
#include <numeric>

#include "jit/ir/points.h"

namespace jute::jit {
namespace {

/// Replaces `axes` by new axes of `extents`, with the same elements in the same order.
void reshape_axes(Nest& nest, RowAxes axes, const Shape& extents) {
  const int growth = extents.rank() - (axes.last - axes.first);
  Shape shape;
  Axes reduced;
  for (int axis = 0; axis < nest.rank() + growth; ++axis) {
    const bool is_new = axis >= axes.first && axis < axes.last + growth;
    int old = is_new ? axes.first : axis;
    if (!is_new && axis >= axes.first) old -= growth;
    shape.push_back(is_new ? extents[axis - axes.first] : nest.extents[old]);
    if (nest.reduced.has(old) && !(is_new && axes.empty())) reduced.add(axis);
  }
  const Point old_point = reshaped(coordinates_of(shape), shape, nest.extents);
  Nest::each_index(nest, [&](Index& index) {
    if (index.is_constant()) return;
    index = index.substitute(
        [&](const Atom& atom) { return atom.kind == Atom::Kind::coordinate ? old_point[atom.id] : Index(atom); });
  });
  nest.extents = shape;
  nest.reduced = reduced;
}

/// Returns a size at which splitting `axis` would remove a division from `index`, or 1 if there is none.
std::int64_t divisor_along(const Index& index, int axis, std::int64_t extent) {
  for (const Term& term : index.terms()) {
    if (!term.atom.inner) continue;
    const std::int64_t factor = term.atom.inner->factor_of(axis);
    const std::int64_t part =
        factor == 0 ? divisor_along(*term.atom.inner, axis, extent) : term.atom.id / std::gcd(factor, term.atom.id);
    if (part > 1 && part < extent && extent % part == 0) return part;
  }
  return 1;
}

bool is_contiguous(const Index& index, int axis, std::int64_t inner_extent) {
  for (const Term& term : index.terms()) {
    if (term.atom.inner && (term.atom.inner->mentions(axis) || term.atom.inner->mentions(axis + 1))) return false;
  }
  return index.factor_of(axis) == index.factor_of(axis + 1) * inner_extent;
}

/// Merges `axis` with the next one, if every index allows it. A condition on `axis` alone, as at the joint of two
/// parts, becomes a condition on the merged axis.
bool merge_with_next(Nest& nest, int axis) {
  const std::int64_t inner = nest.extents[axis + 1];
  const auto needs_scaling = [&](const Expr& expr) {
    return expr.kind == Expr::Kind::condition && expr.index.factor_of(axis) == 1 && !expr.index.mentions(axis + 1) &&
           !expr.index.divides() && (expr.index * inner).range().bounded() && expr.extent <= kMaxElements / inner;
  };
  const auto allows = [&](const Index& index) { return is_contiguous(index, axis, inner); };
  if (!std::ranges::all_of(nest.exprs, [&](const Expr& expr) { return allows(expr.index) || needs_scaling(expr); }) ||
      !std::ranges::all_of(nest.stores, allows, &Store::index) || (nest.scatter && !allows(nest.scatter->owner))) {
    return false;
  }
  for (Expr& expr : nest.exprs) {
    if (!needs_scaling(expr)) continue;
    expr.index = expr.index * inner + Index::coordinate(axis + 1, inner);
    expr.extent *= inner;
  }
  reshape_axes(nest, {axis, axis + 2}, {nest.extents.product(axis, axis + 2)});
  return true;
}

}  // namespace

std::int64_t divisor_along(const Nest& nest, int axis) {
  std::int64_t part = 1;
  Nest::each_index(nest, [&](const Index& index) {
    if (part == 1) part = divisor_along(index, axis, nest.extents[axis]);
  });
  return part;
}

void split_axis(Nest& nest, int axis, std::int64_t extent) {
  reshape_axes(nest, {axis, axis + 1}, {nest.extents[axis] / extent, extent});
}

std::optional<int> normalize_axes(Nest& nest, std::optional<RowAxes> rows) {
  int row_axis = -1;
  if (rows) {
    if (rows->last != rows->first + 1) reshape_axes(nest, *rows, {nest.extents.product(rows->first, rows->last)});
    row_axis = rows->first;
  }
  const int plane_axes = rows ? rows->plane_axes : 0;
  if (plane_axes > 1) {
    reshape_axes(nest, {0, plane_axes}, {nest.extents.product(0, plane_axes)});
    row_axis -= plane_axes - 1;
  }
  // Whether the batch divides evenly must not change the kernel, so the outermost axis is left whole if there is
  // another.
  for (int axis = nest.rank() > 1 ? 1 : 0; axis < nest.rank() && nest.rank() < kMaxRank;) {
    const std::int64_t part = divisor_along(nest, axis);
    if (part == 1 || axis == row_axis) {
      ++axis;
      continue;
    }
    split_axis(nest, axis, part);
    if (axis < row_axis) ++row_axis;
  }
  for (int axis = nest.rank() - 2; axis >= std::min(plane_axes, 1); --axis) {
    const bool may_merge =
        axis != row_axis && axis + 1 != row_axis && nest.reduced.has(axis) == nest.reduced.has(axis + 1);
    if (may_merge && merge_with_next(nest, axis) && axis < row_axis) --row_axis;
  }
  return rows ? std::optional(row_axis) : std::nullopt;
}

}  // namespace jute::jit
