#include "jit/cpu/tiling.h"

#include <algorithm>
#include <numeric>

#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// A tile has at least this much work, in vector instructions, and a kernel has at most about this many tiles.
constexpr std::int64_t kLeastTileWork = 1 << 13;
constexpr std::int64_t kMostTiles = 256;
/// Tiles are cut for this many threads, however many there are.
constexpr std::int64_t kManyThreads = 64;
/// Each element of a partial result must sum at least this many terms, or storing and combining the partial results
/// would take noticeable time.
constexpr std::int64_t kElementsPerPartial = 64;
/// A scatter that cannot have this many partial results shares out its target instead.
constexpr std::int64_t kFewestPartialTargets = 8;
/// Tiles that cut the vector axis are whole cache lines and whole unrolled iterations, and long enough to prefetch.
constexpr std::int64_t kVectorTile = 512;
/// How many elements of the kernel's widest nest a block holds: few enough to stay in the L1 cache.
constexpr std::int64_t kBlockElements = 2048;
/// The fewest rows in a block: if the rows are summed, if a window slides over them, and if vectors run along them.
constexpr std::int64_t kRowsPerColumnSum = 8;
constexpr std::int64_t kRowsPerWindow = 8;
constexpr std::int64_t kRowsAsVectors = 32;
/// If a block is many separate pieces in memory, as the groups of a channels-last image are, each has at least this
/// many elements, which is several cache lines.
constexpr std::int64_t kLeastPiece = 128;

/// A few tiles more than a multiple of the threads would take a whole turn more.
std::int64_t evenly(std::int64_t tiles) { return tiles > kManyThreads ? tiles - (tiles % kManyThreads) : tiles; }

/// Returns the fewest steps along a reduced `axis` that are worth a partial result. Each step covers `step` elements.
std::int64_t least_to_sum(const Program& program, const Nest& nest, int axis, std::int64_t step) {
  __int128 elements = 1;
  for (const Store& store : nest.stores) {
    if (!store.combine || !nest.reduced.has(axis)) continue;
    elements = std::max(elements, __int128{kElementsPerPartial} * program[store.value].shape.numel() * step /
                                      (nest.extents.numel() / nest.extents[axis]));
  }
  return ceil_div(static_cast<std::int64_t>(std::min<__int128>(elements, kMaxElements)), step);
}

/// Returns the length of a tile along `axis`. Each step along it covers `step` elements, and a tile should have
/// `wanted`.
std::int64_t tile_length(const Program& program, const Nest& nest, const NestSchedule& schedule, int axis,
                         std::int64_t step, std::int64_t wanted) {
  const std::int64_t length = std::max(ceil_div(wanted, step), least_to_sum(program, nest, axis, step));
  if (axis == schedule.vector_axis) {
    return round_up(length, step >= kVectorTile && axis == schedule.row_axis ? 2 * kRowsAsVectors : kVectorTile);
  }
  return !schedule.transposed.empty() && axis == schedule.outer.back() ? round_up(length, kTransposeRows) : length;
}

/// Cuts a kernel of one nest into about `tiles`.
void cut_one_nest(const Program& program, const Nest& nest, std::int64_t tiles, int threads, Schedule& schedule) {
  const NestSchedule& loops = schedule.nests[0];
  Grid& grid = schedule.grid;
  if (loops.splits_target) {
    grid.rows = grid.tile_rows = nest.scatter->owners;
    if (loops.column_axis) grid.columns = grid.tile_columns = nest.extents[0];
    // Adding a row takes about as long as starting and combining a few cells of a partial result.
    const std::int64_t rows = nest.extents.numel() / nest.extents[loops.vector_axis];
    const std::int64_t parts =
        evenly(std::min({tiles, grid.columns, rows / 2 / program[nest.stores[0].value].shape.numel()}));
    if (loops.column_axis && parts >= kFewestPartialTargets) {
      grid.tile_columns = ceil_div(grid.columns, parts);
    } else {
      grid.tile_rows = ceil_div(grid.rows, std::min<std::int64_t>(threads, tiles));
    }
  }
  if (!loops.row_axis) return;
  const std::int64_t wanted = ceil_div(nest.extents.numel(), tiles);
  grid.rows = nest.extents.product(*loops.row_axis, *loops.row_axis + loops.row_axes);
  const std::int64_t row_elements = nest.extents.numel() / grid.rows;
  grid.tile_rows = std::min(grid.rows, tile_length(program, nest, loops, *loops.row_axis, row_elements, wanted));
  if (loops.column_axis) {
    grid.columns = grid.tile_columns = nest.extents[*loops.column_axis];
    // Whole rows stream best, so columns are cut only where rows alone give too few tiles.
    if (grid.row_parts() < tiles / 2) {
      const std::int64_t step = grid.tile_rows * row_elements / grid.columns;
      grid.tile_columns = std::min(grid.columns, tile_length(program, nest, loops, *loops.column_axis, step, wanted));
    }
  }
  schedule.has_blocks = !nest.scatter && nest.reduced.has(*loops.row_axis) && !nest.reduced.has(loops.vector_axis);
  schedule.block_rows = std::max(kRowsPerColumnSum, std::min<std::int64_t>(kBlockElements / row_elements, 64));
}

/// Cuts a kernel that has rows into about `tiles`, along the rows and planes that its nests share.
void cut_rows(const Program& program, const Arrangement& arrangement, std::int64_t tiles, int lanes, int threads,
              Schedule& schedule) {
  const FusedKernel& kernel = arrangement.kernel;
  const std::int64_t most_parts = ceil_div(tiles, kernel.planes);
  const bool sums_rows =
      std::ranges::any_of(kernel.nests, [](const KernelNest& part) { return part.nest.reduced.has(*part.row_axis); });
  // Only where no sum is cut may the tiles follow the threads.
  const std::int64_t share = sums_rows ? kernel.rows : kernel.rows / ceil_div(threads, kernel.planes);
  std::int64_t least_tile = 1;
  std::int64_t widest = 1;
  std::int64_t least_block = 1;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const auto& [nest, row_axis, halo] = kernel.nests[position];
    const NestSchedule& loops = schedule.nests[position];
    const std::int64_t row_elements = nest.extents.numel() / nest.extents[*row_axis] / kernel.planes;
    widest = std::max(widest, row_elements);
    if (nest.reduced.has(*row_axis)) {
      least_tile = std::max(least_tile, least_to_sum(program, nest, *row_axis, row_elements));
      if (row_elements > 1) least_block = std::max(least_block, kRowsPerColumnSum / 2);
    }
    if (halo != Range{0, 0}) {
      least_block = std::max(least_block, kRowsPerWindow);
      // Each tile computes its halo again.
      least_tile = std::max(least_tile, std::clamp(share, 4 * (halo.high - halo.low), 16 * (halo.high - halo.low)));
    }
    if (loops.vector_axis == row_axis && row_elements > 1) {
      least_block = std::max(least_block,
                             std::clamp(round_up(kernel.rows / 8, kRowsAsVectors), kRowsAsVectors, 8 * kRowsAsVectors));
    }
    if (nest.extents.product(0, *row_axis) > kernel.planes) {
      const std::int64_t piece = nest.extents.product(*row_axis + 1, nest.rank());
      if (piece > 1) least_block = std::max(least_block, kLeastPiece / piece);
    }
    if (!loops.transposed.empty() && loops.outer.back() == row_axis) {
      least_block = std::max(least_block, kTransposeRows);
    }
  }
  std::int64_t block = std::max(least_block, kBlockElements / widest);
  if (block > lanes) block = round_up(block, lanes);
  if (arrangement.blocks) block = arrangement.blocks->rows;
  const std::int64_t parts = evenly(std::clamp<std::int64_t>(kernel.rows / std::max(least_tile, block), 1, most_parts));
  const std::int64_t tile_rows = ceil_div(kernel.rows, parts);
  schedule.has_blocks = true;
  schedule.block_rows = std::min(block, kernel.rows);
  schedule.grid = {
      .rows = kernel.rows,
      .tile_rows = std::min(kernel.rows, round_up(tile_rows, tile_rows < 4 * block ? std::gcd(block, lanes) : block)),
      .columns = kernel.planes,
      .tile_columns = ceil_div(kernel.planes, tiles)};
}

}  // namespace

void cut_into_tiles(const Program& program, const Arrangement& arrangement, int lanes, int threads,
                    Schedule& schedule) {
  const FusedKernel& kernel = arrangement.kernel;
  for (const KernelNest& part : kernel.nests) {
    const std::int64_t vectors = std::min(ceil_div(part.nest.extents.numel(), lanes), std::int64_t{1} << 40);
    schedule.work += vectors * cost_of(part.nest);
  }
  const std::int64_t tiles = std::clamp<std::int64_t>(schedule.work / kLeastTileWork, 1, kMostTiles);
  if (kernel.nests[0].row_axis) {
    cut_rows(program, arrangement, tiles, lanes, threads, schedule);
  } else {
    cut_one_nest(program, kernel.nests[0].nest, tiles, threads, schedule);
  }
}

}  // namespace jute::jit
