#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "jit/cpu/target.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// A transposed operand is turned a tile at a time, into scratch.
inline constexpr std::int64_t kTransposeRows = 64;
inline constexpr std::int64_t kTransposeColumns = 256;

/// The order and the form of one nest's loops. It shapes the source, so it depends only on the classes of sizes.
struct NestSchedule {
  /// The axes whose ranges are the tile's rows and columns.
  std::optional<int> row_axis, column_axis;

  /// The loops around everything else, outermost first.
  std::vector<int> outer;
  int vector_axis = 0;
  /// Tiny kept axes, written out inside the vector loop.
  std::vector<int> unrolled;
  /// Inside the vector loop if that axis is kept, else around it.
  std::vector<int> reduced;

  /// Vectors that an iteration takes at once, to overlap their latencies. With 0, all go through the masked loop.
  int copies = 1;
  int masked_copies = 1;
  /// Loads that are contiguous along the last of `outer`, and not along the vector axis.
  std::vector<ExprId> transposed;
  /// A scatter whose points may all collide: each tile looks at every point, and takes those for its range of the
  /// target.
  bool splits_target = false;
  /// Loads that also ask for the next block's rows, which lie so many elements further on.
  std::vector<std::pair<ExprId, std::int64_t>> prefetches;
};

struct Schedule {
  std::vector<NestSchedule> nests;
  /// Whether a tile takes its rows in blocks.
  bool has_blocks = false;
  /// The results that may be written past the caches.
  std::vector<ValueId> streamable;

  // These are arguments, and may depend on sizes.
  Grid grid;
  std::int64_t block_rows = 1;
  std::int64_t work = 0;
};

/// The axis along which vectors cost least. It is never that of the planes.
[[nodiscard]] int choose_vector_axis(const Nest& nest, bool has_planes, int lanes);

/// Grids depend on shapes alone wherever they cut a reduction, so sums have the same bits on any number of threads.
[[nodiscard]] Schedule schedule_kernel(const Program& program, const FusedKernel& kernel, const CpuTarget& target,
                                       int threads);

}  // namespace jute::jit
