#include "jit/passes/fusion/rows.h"

#include <algorithm>
#include <cstdlib>

#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

/// Whether `axes` can be the rows of `stage`.
bool can_be_rows(const Stage& stage, RowAxes axes) {
  const Nest& nest = stage.nest;
  const bool is_reduced = nest.reduced.has(axes.first);
  if (nest.is_tiny(axes.first) || (is_reduced && axes.first > 0 && axes.plane_axes == 0)) return false;
  if (axes.plane_axes > 0 && is_reduced != nest.reduced.has(0)) return false;
  // Blocks of the channels of a channels-last image would be thin slices that no cache holds.
  if (axes.first > axes.plane_axes + 1 && axes.last == nest.rank()) return false;
  if (nest.extents.product(axes.plane_axes, axes.first) > kLongestColumn) return false;
  const Index& address = stage.store().index;
  for (int axis = axes.first + 1; axis < axes.last; ++axis) {
    if (nest.reduced.has(axis) != is_reduced) return false;
    if (address.factor_of(axis - 1) != address.factor_of(axis) * nest.extents[axis]) return false;
  }
  return !address.divides();
}

Index row_coordinate(const Nest& nest, RowAxes axes) {
  Index row;
  for (int axis = axes.first; axis < axes.last; ++axis) {
    row = std::move(row) * nest.extents[axis] + Index::coordinate(axis, nest.extents[axis]);
  }
  return row;
}

}  // namespace

Index guarded_index(const Nest& nest, const Expr& load, const std::function<bool(const Atom&)>& is_row_axis) {
  Index index = load.index;
  for (ExprId guard = load.guard; guard != kNoExpr; guard = nest.exprs[guard].guard) {
    const Index& bounded = nest.exprs[guard].index;
    if (bounded.is_constant() || bounded.mentions(is_row_axis)) continue;
    const Term& lead = bounded.terms().front();
    const auto same = std::ranges::find(index.terms(), lead.atom, &Term::atom);
    if (same == index.terms().end()) continue;
    const std::int64_t stride = same->factor / lead.factor;
    index += (Index::data(guard, {0, nest.exprs[guard].extent - 1}) - bounded) * stride;
  }
  return index;
}

std::vector<RowAxes> row_choices(const Stage& stage) {
  std::vector<RowAxes> candidates;
  if (stage.is_heavy() || stage.nest.scatter) return candidates;
  if (stage.is_one_row && stage.nest.extents.numel() <= kLongestLoneRow) candidates.emplace_back();
  if (stage.nest.extents.numel() == 1) return candidates;
  for (int first = 0; first < stage.nest.rank(); ++first) {
    for (int last = first + 1; last <= stage.nest.rank(); ++last) {
      if (can_be_rows(stage, {first, last})) candidates.push_back({first, last});
    }
  }
  return candidates;
}

std::vector<RowAxes> row_choices_within(const Stage& stage, RowAxes planes) {
  std::vector<RowAxes> candidates;
  for (int first = planes.last; first < stage.nest.rank(); ++first) {
    for (int last = stage.nest.rank(); last > first; --last) {
      if (can_be_rows(stage, {first, last, planes.last})) candidates.push_back({first, last, planes.last});
    }
  }
  return candidates;
}

bool has_whole_rows(const Program& program, const Stage& stage, RowAxes axes) {
  return axes.empty() || row_stride(stage, axes) * row_count(stage, axes) * plane_count(stage, axes) ==
                             program[stage.value].shape.numel();
}

bool has_long_rows(const Stage& stage, RowAxes axes) {
  for (int axis = axes.last; axis < stage.nest.rank(); ++axis) {
    if (!stage.nest.is_tiny(axis)) return true;
  }
  return false;
}

bool needs_division_in_lanes(const Stage& stage, RowAxes axes) {
  if (has_long_rows(stage, axes)) return false;
  const Nest& nest = stage.nest;
  bool divides = false;
  Nest::each_index(nest, [&](const Index& index) {
    for (int axis = axes.first; axis + 1 < axes.last; ++axis) {
      divides |= index.factor_of(axis) != index.factor_of(axis + 1) * nest.extents[axis + 1];
    }
  });
  return divides;
}

std::optional<Range> rows_read(const Program& program, const Stage& consumer, RowAxes consumer_axes,
                               const Stage& producer, RowAxes producer_axes) {
  if (consumer_axes.empty() || producer_axes.empty()) {
    return consumer_axes == producer_axes ? std::optional(Range{0, 0}) : std::nullopt;
  }
  const std::int64_t rows = row_count(producer, producer_axes);
  const bool is_partial = producer.nest.reduced.has(producer_axes.first);
  if (is_partial || std::abs(rows - row_count(consumer, consumer_axes)) > kWidestWindow) return std::nullopt;

  const Index own_row = row_coordinate(consumer.nest, consumer_axes);
  const auto is_row_axis = [&](const Atom& atom) {
    return atom.kind == Atom::Kind::coordinate && atom.id >= consumer_axes.first && atom.id < consumer_axes.last;
  };
  const Index own_plane = row_coordinate(consumer.nest, {0, consumer_axes.plane_axes}) *
                          (program[producer.value].shape.numel() / plane_count(producer, producer_axes));
  std::optional<Range> window;
  for (const Expr& load : consumer.nest.exprs) {
    if (load.kind != Expr::Kind::load || load.value != producer.value) continue;
    const Index in_plane = guarded_index(consumer.nest, load, is_row_axis) - own_plane;
    Index row = floor_div(in_plane, row_stride(producer, producer_axes));
    if (!has_whole_rows(program, producer, producer_axes)) row = floor_mod(row, rows);
    const Index shift = row - own_row;
    const Range range = shift.range();
    if (shift.mentions(is_row_axis) || range.low < -kWidestWindow || range.high > kWidestWindow) return std::nullopt;
    window = window ? hull(*window, range) : range;
  }
  return window;
}

bool reads_only_at(const Stage& consumer, ValueId producer, const Index& address) {
  return std::ranges::all_of(consumer.nest.exprs, [&](const Expr& expr) {
    return expr.kind != Expr::Kind::load || expr.value != producer || expr.index == address;
  });
}

bool can_share_a_nest(const Stage& earlier, const Stage& later) {
  if (earlier.nest.extents != later.nest.extents) return false;
  if (earlier.reduces() && later.reduces() && earlier.nest.reduced != later.nest.reduced) return false;
  return !std::ranges::binary_search(later.inputs, earlier.value) ||
         (!earlier.reduces() && reads_only_at(later, earlier.value, earlier.store().index));
}

bool fits_a_team(const Stage& stage, RowAxes axes, std::int64_t longest_row) {
  const Nest& nest = stage.nest;
  const std::uint32_t inner = Axes::all(nest.rank()).bits & ~Axes::all(axes.last).bits;
  const std::uint32_t reduced = nest.reduced.bits & inner;
  return axes.first == 0 && (reduced == 0 || reduced == inner) &&
         nest.extents.product(axes.last, nest.rank()) <= longest_row;
}

}  // namespace jute::jit
