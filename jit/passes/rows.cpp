#include "jit/passes/rows.h"

#include <algorithm>
#include <cstdlib>

namespace jute::jit {
namespace {

constexpr std::int64_t kWidestWindow = 8;
/// The second takes a block about as long as the launches that it saves, and holds most vocabularies.
constexpr std::int64_t kLongestTeamRow = 1 << 13;
constexpr std::int64_t kLongestReducedTeamRow = 1 << 17;

bool can_serve(const Stage& stage, Run run) {
  const Nest& nest = stage.nest;
  const bool is_reduced = nest.reduced.has(run.first);
  if (run.first > 0 && (is_reduced || nest.is_tiny(run.first))) return false;
  // Blocks of the channels of a channels-last image would be thin slices that no cache holds.
  if (run.first > 1 && run.last == nest.rank()) return false;
  const Index& address = stage.store().index;
  for (int axis = run.first + 1; axis < run.last; ++axis) {
    if (nest.reduced.has(axis) != is_reduced) return false;
    if (address.factor_of(axis - 1) != address.factor_of(axis) * nest.extents[axis]) return false;
  }
  return !address.divides();
}

/// The distance in the stage's result from one row to the next, for a kept run.
std::int64_t row_stride(const Stage& stage, Run run) { return stage.store().index.factor_of(run.last - 1); }

Index row_coordinate(const Nest& nest, Run run) {
  Index row;
  for (int axis = run.first; axis < run.last; ++axis) {
    row = std::move(row) * nest.extents[axis] + Index::coordinate(axis, nest.extents[axis]);
  }
  return row;
}

}  // namespace

std::vector<Run> runs_of(const Stage& stage) {
  std::vector<Run> runs;
  if (stage.is_heavy() || stage.nest.scatter) return runs;
  if (stage.is_one_row) runs.emplace_back();
  if (stage.nest.extents.numel() == 1) return runs;
  for (int first = 0; first < stage.nest.rank(); ++first) {
    for (int last = first + 1; last <= stage.nest.rank(); ++last) {
      if (can_serve(stage, {first, last})) runs.push_back({first, last});
    }
  }
  return runs;
}

bool has_whole_rows(const Program& program, const Stage& stage, Run run) {
  return run.empty() || row_stride(stage, run) * row_count(stage, run) == program[stage.value].shape.numel();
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
  std::optional<Range> window;
  for (const Expr& load : consumer.nest.exprs) {
    if (load.kind != Expr::Kind::load || load.value != producer.value) continue;
    Index row = floor_div(load.index, row_stride(producer, producer_run));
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

bool fits_a_team(const Stage& stage, Run run, bool saves_a_pass) {
  const Nest& nest = stage.nest;
  const std::uint32_t inner = Axes::all(nest.rank()).bits & ~Axes::all(run.last).bits;
  const std::uint32_t reduced = nest.reduced.bits & inner;
  return run.first == 0 && (reduced == 0 || reduced == inner) &&
         nest.extents.product(run.last, nest.rank()) <= (saves_a_pass ? kLongestReducedTeamRow : kLongestTeamRow);
}

}  // namespace jute::jit
