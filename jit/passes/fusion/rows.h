/// When stages can share an outer loop. Each names a run of its axes as its rows. A kernel then takes a block of rows
/// through all its stages while that is in cache, which is legal if each row reads only its own row of the others, or a
/// small window around it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/passes/fusion/lower_stages.h"

namespace jute::jit {

/// How many rows from its own a stage may read.
inline constexpr std::int64_t kWidestWindow = 8;

/// Axes `first` up to `last` of a stage's nest. With none, the whole stage is one row.
struct Run {
  int first = 0, last = 0;
  /// The axes before this one number the planes, such as the images of a batch. A kernel takes those one at a time.
  int plane_axes = 0;

  bool empty() const { return first == last; }
  auto operator<=>(const Run&) const = default;
};

/// The runs that can serve. One is either kept, or reduced and outermost: then each block adds to a partial result,
/// which no other stage of the kernel can read.
std::vector<Run> runs_of(const Stage& stage);

/// The runs that can serve within each row of `planes`, which is outermost.
std::vector<Run> runs_within(const Stage& stage, Run planes);

inline std::int64_t plane_count(const Stage& stage, Run run) { return stage.nest.extents.product(0, run.plane_axes); }
/// In each plane.
inline std::int64_t row_count(const Stage& stage, Run run) { return stage.nest.extents.product(run.first, run.last); }

/// The distance in the stage's result from one row to the next, for a kept run.
inline std::int64_t row_stride(const Stage& stage, Run run) { return stage.store().index.factor_of(run.last - 1); }

/// Whether each row of the result is one piece of memory.
bool has_whole_rows(const Program& program, const Stage& stage, Run run);

/// Whether vectors can run along some axis inside a row.
bool has_long_rows(const Stage& stage, Run run);

/// Whether the run's axes become one only by dividing, and leave vectors no other axis to run along.
bool divides_lanes(const Stage& stage, Run run);

/// Which rows of `producer`, counted from its own, a row of `consumer` reads. Nothing, if they are not near it. Runs
/// with planes must be known to read only their own plane.
std::optional<Range> rows_read(const Program& program, const Stage& consumer, Run consumer_run, const Stage& producer,
                               Run producer_run);

/// Whether `consumer` reads `producer` nowhere but at `address`.
bool reads_only_at(const Stage& consumer, ValueId producer, const Index& address);

/// Whether one loop can do both: they run over the same box, and `later` needs of `earlier` only the current point.
bool can_share_a_nest(const Stage& earlier, const Stage& later);

/// Whether a GPU's team of threads can take a row by itself. Rows must be outermost, and each is reduced whole or not
/// at all, and has at most `longest_row` elements.
bool fits_a_team(const Stage& stage, Run run, std::int64_t longest_row);

}  // namespace jute::jit
