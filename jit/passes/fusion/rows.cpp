#include "jit/passes/fusion/rows.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace jute::jit {
namespace {

/// Past these, no cache holds a block, and there are too few blocks to share among threads.
constexpr std::int64_t kLongestLoneRow = 1 << 18;
constexpr std::int64_t kLongestColumn = 1 << 14;

bool can_serve(const Stage& stage, Run run) {
  const Nest& nest = stage.nest;
  const bool is_reduced = nest.reduced.has(run.first);
  if (nest.is_tiny(run.first) || (is_reduced && run.first > 0 && run.plane_axes == 0)) return false;
  if (run.plane_axes > 0 && is_reduced != nest.reduced.has(0)) return false;
  // Blocks of the channels of a channels-last image would be thin slices that no cache holds.
  if (run.first > run.plane_axes + 1 && run.last == nest.rank()) return false;
  if (nest.extents.product(run.plane_axes, run.first) > kLongestColumn) return false;
  const Index& address = stage.store().index;
  for (int axis = run.first + 1; axis < run.last; ++axis) {
    if (nest.reduced.has(axis) != is_reduced) return false;
    if (address.factor_of(axis - 1) != address.factor_of(axis) * nest.extents[axis]) return false;
  }
  return !address.divides();
}

Index row_coordinate(const Nest& nest, Run run) {
  Index row;
  for (int axis = run.first; axis < run.last; ++axis) {
    row = std::move(row) * nest.extents[axis] + Index::coordinate(axis, nest.extents[axis]);
  }
  return row;
}

/// The load's index, in which each part that its guard bounds, unless it is the row, stands for any value within
/// those bounds. So a padded column does not seem to reach into the row before it.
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

}  // namespace

std::vector<Run> runs_of(const Stage& stage) {
  std::vector<Run> runs;
  if (stage.is_heavy() || stage.nest.scatter) return runs;
  if (stage.is_one_row && stage.nest.extents.numel() <= kLongestLoneRow) runs.emplace_back();
  if (stage.nest.extents.numel() == 1) return runs;
  for (int first = 0; first < stage.nest.rank(); ++first) {
    for (int last = first + 1; last <= stage.nest.rank(); ++last) {
      if (can_serve(stage, {first, last})) runs.push_back({first, last});
    }
  }
  return runs;
}

std::vector<Run> runs_within(const Stage& stage, Run planes) {
  std::vector<Run> runs;
  for (int first = planes.last; first < stage.nest.rank(); ++first) {
    for (int last = stage.nest.rank(); last > first; --last) {
      if (can_serve(stage, {first, last, planes.last})) runs.push_back({first, last, planes.last});
    }
  }
  return runs;
}

bool has_whole_rows(const Program& program, const Stage& stage, Run run) {
  return run.empty() ||
         row_stride(stage, run) * row_count(stage, run) * plane_count(stage, run) == program[stage.value].shape.numel();
}

bool has_long_rows(const Stage& stage, Run run) {
  for (int axis = run.last; axis < stage.nest.rank(); ++axis) {
    if (!stage.nest.is_tiny(axis)) return true;
  }
  return false;
}

bool divides_lanes(const Stage& stage, Run run) {
  if (has_long_rows(stage, run)) return false;
  const Nest& nest = stage.nest;
  bool divides = false;
  Nest::each_index(nest, [&](const Index& index) {
    for (int axis = run.first; axis + 1 < run.last; ++axis) {
      divides |= index.factor_of(axis) != index.factor_of(axis + 1) * nest.extents[axis + 1];
    }
  });
  return divides;
}

std::optional<Range> rows_read(const Program& program, const Stage& consumer, Run consumer_run, const Stage& producer,
                               Run producer_run) {
  if (consumer_run.empty() || producer_run.empty()) {
    return consumer_run == producer_run ? std::optional(Range{0, 0}) : std::nullopt;
  }
  const std::int64_t rows = row_count(producer, producer_run);
  const bool is_partial = producer.nest.reduced.has(producer_run.first);
  if (is_partial || std::abs(rows - row_count(consumer, consumer_run)) > kWidestWindow) return std::nullopt;

  const Index own_row = row_coordinate(consumer.nest, consumer_run);
  const auto is_row_axis = [&](const Atom& atom) {
    return atom.kind == Atom::Kind::coordinate && atom.id >= consumer_run.first && atom.id < consumer_run.last;
  };
  const Index own_plane = row_coordinate(consumer.nest, {0, consumer_run.plane_axes}) *
                          (program[producer.value].shape.numel() / plane_count(producer, producer_run));
  std::optional<Range> window;
  for (const Expr& load : consumer.nest.exprs) {
    if (load.kind != Expr::Kind::load || load.value != producer.value) continue;
    const Index in_plane = guarded_index(consumer.nest, load, is_row_axis) - own_plane;
    Index row = floor_div(in_plane, row_stride(producer, producer_run));
    if (!has_whole_rows(program, producer, producer_run)) row = floor_mod(row, rows);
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

bool fits_a_team(const Stage& stage, Run run, std::int64_t longest_row) {
  const Nest& nest = stage.nest;
  const std::uint32_t inner = Axes::all(nest.rank()).bits & ~Axes::all(run.last).bits;
  const std::uint32_t reduced = nest.reduced.bits & inner;
  return run.first == 0 && (reduced == 0 || reduced == inner) &&
         nest.extents.product(run.last, nest.rank()) <= longest_row;
}

}  // namespace jute::jit
