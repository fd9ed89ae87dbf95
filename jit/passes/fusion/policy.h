/// What the shared passes know of a target. They ask what it can do, and never which target it is.
#pragma once

#include <cstdint>
#include <optional>

namespace jute::jit {

/// Which rows the stages of one kernel may share (rows.h). Each level also allows what the levels before it do.
enum class FusionLevel : std::uint8_t {
  /// The rows are each stage's outermost axes, and a row reads only the same row of the other stages.
  outer_rows,
  /// A row may also read a window of rows around itself, as a stencil does. That repeats work at each block's edges.
  windows,
  /// The rows may also be inner axes, which are strided in memory.
  inner_rows,
};

/// The most elements in a row that one team of threads takes. A longer row would leave most of the device idle.
struct TeamLimits {
  std::int64_t longest_row;
  /// For a kernel with a reduction, where fusing saves a pass over memory and so is worth a longer row.
  std::int64_t longest_reduced_row;
};

/// A Backend fills in all but `fuse`. The fields stand in the order of the passes that read them.
struct Policy {
  /// False under the flag no_fuse, which gives each operator a kernel of its own.
  bool fuse = true;

  /// Whether a float32 scatter that may add thousands of terms to one cell does so in float64. A target whose kernels
  /// carry their rounding errors along has no need of it, but atomic additions cannot carry them.
  bool widens_crowded_scatters = false;
  /// Whether the gradient of windows with a stride, as of a pool, is a gather. That spares atomic additions, but
  /// divides in every index, which a CPU's vectors do badly.
  bool gathers_strided_windows = false;
  /// Whether the target's matmul takes several pairs of operands, and sums their products (join_products.h).
  bool joins_products = false;
  /// Whether the target's float32 matmul decodes bytes and 16-bit floats as it reads them (read_narrow.h).
  bool reads_narrow = false;
  /// Whether the target's attention reads 16-bit floats. Otherwise they are cast first (widen_attention.h).
  bool attends_in_16_bits = false;

  FusionLevel fusion_level = FusionLevel::outer_rows;
  /// Whether a kernel's rows may lie in planes, such as the images of a batch, which it takes one at a time.
  bool has_planes = false;
  /// Set where each row goes to one team of threads with little memory of its own, as on a GPU. Otherwise a thread
  /// takes a block of rows of any length.
  std::optional<TeamLimits> teams = std::nullopt;

  /// Whether a few float64 operations for each float32 element take less time than reading it again (expand_sums.h).
  bool has_fast_float64 = false;

  /// Whether matmuls with the same right operand can share one packed copy of it (repeated_products.h).
  bool shares_packed_weights = false;

  /// Every offset in the arena is a multiple of this many bytes.
  std::int64_t arena_alignment = 64;
  /// Bytes left free after each value of a page or more. Equal tensors that lie a whole number of pages apart would
  /// compete for the same sets of a CPU's cache.
  std::int64_t arena_stagger = 0;
  /// Whether Ctrl-C can abandon a running Plan, whose early Steps must then leave its inputs intact.
  bool is_interruptible = false;
};

}  // namespace jute::jit
