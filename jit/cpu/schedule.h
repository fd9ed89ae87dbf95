/// Chooses the loops of a CPU kernel: the vector axis, the order of the other axes, unrolling and prefetching.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "jit/cpu/arrangement.h"
#include "jit/cpu/joints.h"
#include "jit/cpu/target.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// The size of the tiles in which a transposed operand is copied into the scratch.
inline constexpr std::int64_t kTransposeRows = 64;
inline constexpr std::int64_t kTransposeColumns = 256;

/// The order and the form of one nest's loops. It shapes the source, so it depends only on the classes of sizes.
struct NestSchedule {
  /// The axes whose ranges are the tile's rows and columns.
  std::optional<int> row_axis, column_axis;
  /// With 2, the rows run on through the axis after `row_axis`, as through the heads of each text in a batch.
  int row_axes = 1;

  /// The loops around everything else, outermost first.
  std::vector<int> outer;
  int vector_axis = 0;
  /// Kept axes whose loops are inside the vector loop: tiny ones, which are unrolled, or all of a row in a lane.
  std::vector<int> inner;
  /// The reduced axes. Their loops are inside the vector loop if the vector axis is kept, and otherwise around it.
  std::vector<int> reduced;

  Joints joints;

  /// How many vectors an unmasked iteration takes, to overlap their latencies. With 0 there is only the masked loop.
  int copies = 1;
  int masked_copies = 1;
  /// Loads that are contiguous along the last of `outer`, and not along the vector axis.
  std::vector<ExprId> transposed;
  /// For a scatter whose points may all collide: each tile owns a range of the target, looks at every point, and takes
  /// those that fall in its range.
  bool splits_target = false;
  /// Loads that also prefetch, each with the distance in elements.
  std::map<ExprId, std::int64_t> prefetches;
};

struct Schedule {
  std::vector<NestSchedule> nests;
  /// Whether a tile takes its rows in blocks.
  bool has_blocks = false;
  /// The results whose stores may bypass the caches.
  std::vector<ValueId> streamable;

  // The rest does not shape the source, so it may depend on exact sizes.
  Grid grid;
  std::int64_t block_rows = 1;
  /// An estimate of the kernel's vector instructions.
  std::int64_t work = 0;
};

/// Chooses the loops of one nest, but not its prefetches.
[[nodiscard]] NestSchedule schedule_nest(const FusedKernel& kernel, const KernelNest& part, bool has_rows_in_lanes,
                                         int lanes);

/// Schedules every nest of the kernel, and cuts its grid. Where the grid cuts a reduction it depends on shapes alone,
/// so sums have the same bits on any number of threads.
[[nodiscard]] Schedule schedule_kernel(const Program& program, const Arrangement& arrangement, const CpuTarget& target,
                                       int threads);

}  // namespace jute::jit
