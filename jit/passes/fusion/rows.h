/// When stages can share an outer loop. Each stage names some neighbouring axes of its nest as its rows. A kernel takes
/// one block of rows through all its stages while the block is in cache. That is legal if each row of a stage reads
/// only the same row of the other stages, or a small window around that row.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "jit/passes/fusion/lower_stages.h"

namespace jute::jit {

/// The farthest from its own row that a stage may read, in rows.
inline constexpr std::int64_t kWidestWindow = 8;

/// The axes of a stage's nest that number its rows: `first` up to `last`. With none, the whole stage is one row.
struct RowAxes {
  int first = 0, last = 0;
  /// The axes before this one number the planes, such as the images of a batch. A kernel takes one plane at a time.
  int plane_axes = 0;

  bool empty() const { return first == last; }
  auto operator<=>(const RowAxes&) const = default;
};

/// Returns every choice of rows for `stage`. Row axes are either not reduced, or reduced and outermost. In the second
/// case each block adds to a partial result, which no other stage of the kernel can read.
std::vector<RowAxes> row_choices(const Stage& stage);

/// Returns every choice of rows for `stage` if the outermost axes `planes` number its planes.
std::vector<RowAxes> row_choices_within(const Stage& stage, RowAxes planes);

inline std::int64_t plane_count(const Stage& stage, RowAxes axes) {
  return stage.nest.extents.product(0, axes.plane_axes);
}
/// The rows in each plane.
inline std::int64_t row_count(const Stage& stage, RowAxes axes) {
  return stage.nest.extents.product(axes.first, axes.last);
}

/// The distance in the stage's result from one row to the next, for row axes that are not reduced.
inline std::int64_t row_stride(const Stage& stage, RowAxes axes) {
  return stage.store().index.factor_of(axes.last - 1);
}

/// Whether each row of the result is one piece of memory.
bool has_whole_rows(const Program& program, const Stage& stage, RowAxes axes);

/// Whether vectors can run along some axis inside a row.
bool has_long_rows(const Stage& stage, RowAxes axes);

/// Whether vectors would have to divide to find their addresses: `axes` are not contiguous in some access, and leave
/// vectors no other axis to run along.
bool needs_division_in_lanes(const Stage& stage, RowAxes axes);

/// Returns the index of `load`, with each part that a guard bounds replaced by an unknown within those bounds. The
/// row's part is left as it is. Otherwise a padded column would seem to reach into the row before it.
Index guarded_index(const Nest& nest, const Expr& load, const std::function<bool(const Atom&)>& is_row_axis);

/// Returns which rows of `producer` a row of `consumer` reads, relative to its own row, or nullopt if they are not
/// within kWidestWindow. If the rows lie in planes, the caller must know that each plane reads only itself.
std::optional<Range> rows_read(const Program& program, const Stage& consumer, RowAxes consumer_axes,
                               const Stage& producer, RowAxes producer_axes);

/// Whether `consumer` reads `producer` nowhere but at `address`.
bool reads_only_at(const Stage& consumer, ValueId producer, const Index& address);

/// Whether one nest can compute both stages: they run over the same box, and `later` needs of `earlier` only the
/// current point.
bool can_share_a_nest(const Stage& earlier, const Stage& later);

/// Whether a GPU's team of threads can take a row by itself. Rows must be outermost, and each is reduced whole or not
/// at all, and has at most `longest_row` elements.
bool fits_a_team(const Stage& stage, RowAxes axes, std::int64_t longest_row);

}  // namespace jute::jit
