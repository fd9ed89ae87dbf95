#include "jit/cpu/schedule.h"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace jute::jit {
namespace {

/// A tile has at least this much work, in vector instructions, and a kernel has at most about this many tiles.
constexpr std::int64_t kLeastTileWork = 1 << 13;
constexpr std::int64_t kMostTiles = 256;
/// A partial result must stand for this many elements, or storing and folding it would show.
constexpr std::int64_t kElementsPerPartial = 128;
/// Tiles that cut the vector axis are whole cache lines and whole unrolled iterations, and long enough to prefetch.
constexpr std::int64_t kVectorTile = 512;
/// The elements of its widest nest that a block holds: few enough to stay in the first-level cache.
constexpr std::int64_t kBlockElements = 2048;
constexpr std::int64_t kRowsPerColumnSum = 8;
constexpr std::int64_t kRowsPerWindow = 8;
constexpr std::int64_t kRowsAsVectors = 32;
/// On the scale of Cost.
constexpr int kShortBody = 8;
constexpr int kLongBody = 200;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

/// The axis along which `load` is contiguous, if it must be transposed to be read along `vector_axis`.
std::optional<int> transposed_along(const Nest& nest, const Dependence& dependence, const Expr& load, int vector_axis) {
  if (load.kind != Expr::Kind::load || load.guard != kNoExpr || !nest.reduced.empty() || nest.scatter)
    return std::nullopt;
  const std::optional<std::int64_t> stride = dependence.stride(load.index, vector_axis);
  if (!stride || std::abs(*stride) <= kTinyExtent || nest.is_tiny(vector_axis)) return std::nullopt;
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (!nest.is_tiny(axis) && dependence.stride(load.index, axis) == 1) return axis;
  }
  return std::nullopt;
}

/// The instructions that one vector takes to load or store.
double access_cost(std::optional<std::int64_t> stride, bool is_store) {
  if (!stride) return 16;
  if (*stride == 0 || *stride == 1) return 1;
  if (std::abs(*stride) <= kTinyExtent) return is_store ? 6 : 3;
  return is_store ? 14 : 10;
}

double cost_with_vectors_along(const Nest& nest, const Dependence& dependence, int axis, int lanes) {
  int hottest = axis;
  for (int inner = 0; inner < nest.rank() && !nest.reduced.has(axis) && !nest.scatter; ++inner) {
    if (nest.reduced.has(inner) && !nest.is_tiny(inner)) hottest = inner;
  }
  const auto weight = [&](Axes varies) { return varies.has(hottest) ? 1.0 : 0.02; };
  double cost = 0;
  for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    double own = expr.kind == Expr::Kind::apply ? static_cast<int>(primitive(expr.prim).cost) : 0;
    if (expr.kind == Expr::Kind::load)
      own =
          transposed_along(nest, dependence, expr, axis) ? 3 : access_cost(dependence.stride(expr.index, axis), false);
    cost += own * weight(dependence.of(id));
  }
  for (const Store& store : nest.stores) {
    const std::optional<std::int64_t> stride = dependence.stride(store.index, axis);
    // Lanes that scatter to one place must take turns.
    cost += nest.scatter ? access_cost(stride == 0 ? std::nullopt : stride, true)
                         : access_cost(stride, true) * weight(dependence.of(store.index));
  }
  return nest.is_tiny(axis) ? (cost + 2) * 1.5 * lanes / static_cast<double>(nest.extents[axis]) : cost;
}

int choose_vector_axis(const Nest& nest, const Dependence& dependence, int lanes) {
  int best = nest.rank() - 1;
  if (nest.rank() == 1) return best;
  // The innermost axis is the likeliest to be long, so another must be clearly better.
  double least = 0.8 * cost_with_vectors_along(nest, dependence, best, lanes);
  for (int axis = best - 1; axis >= 0; --axis) {
    // Where the last write must win, points that can collide keep their order.
    if (nest.scatter && nest.stores[0].combine == Combine::assign && nest.reduced.has(axis)) continue;
    const double cost = cost_with_vectors_along(nest, dependence, axis, lanes);
    if (nest.extents[axis] > 1 && cost < least) std::tie(best, least) = std::pair(axis, cost);
  }
  return best;
}

int choose_copies(const Nest& nest, const Dependence& dependence, int vector_axis) {
  if (nest.extents[vector_axis] == 1 || nest.is_tiny(vector_axis)) return 0;
  const int cost = cost_of(nest);
  if (cost > kLongBody) return 0;  // Masks cost such a body little, and a second loop would double its compile time.
  bool is_irregular = false;
  Nest::each_index(nest, [&](const Index& index) { is_irregular |= !dependence.stride(index, vector_axis); });
  if (is_irregular || nest.scatter) return 1;
  const auto totals = std::ranges::count_if(nest.stores, [](const Store& store) { return store.combine.has_value(); });
  // A short body is bound by the latency of its totals. A longer one hides that, and each copy is dear to compile.
  return totals > 0 && totals <= 2 && cost <= kShortBody ? 4 : 2;
}

void choose_tile_axes(const Nest& nest, const Dependence& dependence, NestSchedule& schedule) {
  const auto first_axis = [&](auto suits) -> std::optional<int> {
    for (int axis = 0; axis < nest.rank(); ++axis) {
      if (!nest.is_tiny(axis) && suits(axis)) return axis;
    }
    return std::nullopt;
  };
  if (!nest.scatter) {
    // A walk down a long column misses the cache at every step. As the rows, such an axis is taken a few steps at a
    // time.
    const bool streams = std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
      return expr.kind == Expr::Kind::load && dependence.of(expr.index) == Axes::all(nest.rank());
    });
    const auto column = first_axis(
        [&](int axis) { return streams && nest.reduced.has(axis) && !nest.reduced.has(schedule.vector_axis); });
    schedule.row_axis = column.value_or(0);
    schedule.column_axis = first_axis([&](int axis) { return axis != schedule.row_axis; });
    return;
  }
  schedule.row_axis = first_axis([&](int axis) { return !nest.reduced.has(axis); });
  const Axes owner = dependence.of(nest.scatter->owner);
  schedule.splits_target = schedule.row_axis.value_or(schedule.vector_axis) == schedule.vector_axis && !owner.empty() &&
                           !owner.has(schedule.vector_axis);
  if (schedule.splits_target) schedule.row_axis.reset();
}

NestSchedule schedule_nest(const KernelNest& part, bool is_epilogue, int lanes) {
  const Nest& nest = part.nest;
  const Dependence dependence(nest);
  NestSchedule schedule;
  schedule.vector_axis = is_epilogue ? 1 : choose_vector_axis(nest, dependence, lanes);
  schedule.copies = choose_copies(nest, dependence, schedule.vector_axis);
  if (is_epilogue) {
    schedule.row_axis = 0;
    schedule.column_axis = 1;
  } else if (part.row_axis) {
    schedule.row_axis = part.row_axis;
  } else {
    choose_tile_axes(nest, dependence, schedule);
  }

  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (axis == schedule.vector_axis) continue;
    const bool can_unroll = nest.is_tiny(axis) && axis > schedule.vector_axis && axis != schedule.row_axis &&
                            !nest.reduced.has(schedule.vector_axis) && !nest.scatter;
    if (nest.reduced.has(axis) && !nest.scatter) {
      schedule.reduced.push_back(axis);
    } else {
      (can_unroll ? schedule.unrolled : schedule.outer).push_back(axis);
    }
  }
  if (!schedule.unrolled.empty()) {
    schedule.copies = std::min(schedule.copies, 1);
    return schedule;
  }
  for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
    const std::optional<int> axis = transposed_along(nest, dependence, nest.exprs[id], schedule.vector_axis);
    if (!axis || (!schedule.transposed.empty() && *axis != schedule.outer.back())) continue;
    std::erase(schedule.outer, *axis);
    schedule.outer.push_back(*axis);
    schedule.transposed.push_back(id);
  }
  return schedule;
}

/// The length of a tile along `axis`, given the elements that each step along it covers and those wanted in a tile.
std::int64_t tile_length(const Program& program, const Nest& nest, const NestSchedule& schedule, int axis,
                         std::int64_t step, std::int64_t wanted) {
  if (nest.reduced.has(axis)) {
    for (const Store& store : nest.stores) {
      if (store.combine)
        wanted = std::max(wanted, kElementsPerPartial * program[store.value].shape.numel() * step /
                                      (nest.extents.numel() / nest.extents[axis]));
    }
  }
  const std::int64_t length = divide_up(wanted, step);
  if (axis == schedule.vector_axis)
    return round_up(length, step >= kVectorTile && axis == schedule.row_axis ? 2 * kRowsAsVectors : kVectorTile);
  return !schedule.transposed.empty() && axis == schedule.outer.back() ? round_up(length, kTransposeRows) : length;
}

void cut_one_nest(const Program& program, const Nest& nest, std::int64_t tiles, int threads, Schedule& schedule) {
  const NestSchedule& loops = schedule.nests[0];
  Grid& grid = schedule.grid;
  if (loops.splits_target) {
    grid.rows = nest.scatter->owners;
    grid.tile_rows = divide_up(grid.rows, std::min<std::int64_t>(threads, tiles));
  }
  if (!loops.row_axis) return;
  const std::int64_t wanted = divide_up(nest.extents.numel(), tiles);
  grid.rows = nest.extents[*loops.row_axis];
  const std::int64_t row_elements = nest.extents.numel() / grid.rows;
  grid.tile_rows = std::min(grid.rows, tile_length(program, nest, loops, *loops.row_axis, row_elements, wanted));
  if (loops.column_axis) {
    grid.columns = grid.tile_columns = nest.extents[*loops.column_axis];
    // Whole rows stream best, so columns are cut only where rows alone give too few tiles.
    if (grid.row_parts() < std::min<std::int64_t>(tiles / 2, 16)) {
      const std::int64_t step = grid.tile_rows * row_elements / grid.columns;
      grid.tile_columns = std::min(grid.columns, tile_length(program, nest, loops, *loops.column_axis, step, wanted));
    }
  }
  schedule.has_blocks = !nest.scatter && nest.reduced.has(*loops.row_axis) && !nest.reduced.has(loops.vector_axis);
  schedule.block_rows = std::max(kRowsPerColumnSum, std::min<std::int64_t>(kBlockElements / row_elements, 64));
}

void cut_rows(const Program& program, const Kernel& kernel, std::int64_t tiles, int lanes, Schedule& schedule) {
  std::int64_t tile_rows = divide_up(kernel.rows, tiles);
  std::int64_t widest = 1;
  std::int64_t least_block = 1;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const auto& [nest, row_axis, halo] = kernel.nests[position];
    const NestSchedule& loops = schedule.nests[position];
    const std::int64_t row_elements = nest.extents.numel() / nest.extents[*row_axis];
    widest = std::max(widest, row_elements);
    if (nest.reduced.has(*row_axis)) {
      tile_rows = std::max(tile_rows, tile_length(program, nest, loops, *row_axis, row_elements, 1));
      if (row_elements > 1) least_block = std::max(least_block, kRowsPerColumnSum / 2);
    }
    if (halo != Range{0, 0}) {
      least_block = std::max(least_block, kRowsPerWindow);
      tile_rows = std::max(tile_rows, 16 * (halo.high - halo.low));
    }
    if (loops.vector_axis == row_axis && row_elements > 1)
      least_block = std::max(least_block,
                             std::clamp(round_up(kernel.rows / 8, kRowsAsVectors), kRowsAsVectors, 8 * kRowsAsVectors));
    if (!loops.transposed.empty() && loops.outer.back() == row_axis)
      least_block = std::max(least_block, kTransposeRows);
  }
  std::int64_t block = std::max(least_block, kBlockElements / widest);
  if (block > lanes) block = round_up(block, lanes);
  schedule.has_blocks = true;
  schedule.block_rows = std::min(block, kernel.rows);
  schedule.grid = {.rows = kernel.rows, .tile_rows = std::min(kernel.rows, round_up(tile_rows, block))};
}

/// The first nest to touch a block waits for memory, and the others leave it idle. So the dearest later nest that reads
/// an input again fetches the next block of it.
void add_prefetches(const Kernel& kernel, Schedule& schedule) {
  struct Reader {
    std::size_t nest;
    ExprId load;
  };
  std::map<ValueId, Reader> dearest;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const auto& [nest, row_axis, halo] = kernel.nests[position];
    const int vector_axis = schedule.nests[position].vector_axis;
    for (ExprId id = 0; id < std::ssize(nest.exprs) && vector_axis != row_axis; ++id) {
      const Expr& load = nest.exprs[id];
      if (load.kind != Expr::Kind::load || load.index.factor_of(vector_axis) != 1 || !load.index.mentions(*row_axis))
        continue;
      if (std::ranges::any_of(kernel.locals, [&](const Local& local) { return local.value == load.value; })) continue;
      const auto [known, is_new] = dearest.try_emplace(load.value, Reader{position, id});
      if (cost_of(nest) > cost_of(kernel.nests[known->second.nest].nest)) known->second = {position, id};
    }
  }
  for (const auto& [value, reader] : dearest) {
    const KernelNest& part = kernel.nests[reader.nest];
    const std::int64_t row_stride = part.nest.exprs[reader.load].index.factor_of(*part.row_axis);
    if (row_stride != 0)
      schedule.nests[reader.nest].prefetches.emplace_back(reader.load, row_stride * schedule.block_rows);
  }
  for (NestSchedule& loops : schedule.nests) std::ranges::sort(loops.prefetches);
}

std::vector<ValueId> find_streamable(const Kernel& kernel) {
  std::vector<ValueId> values;
  for (const KernelNest& part : kernel.nests) {
    for (const Store& store : part.nest.stores) {
      if (!store.combine && !kernel.heavy) values.push_back(store.value);
    }
    for (const Expr& expr : part.nest.exprs) {
      if (expr.kind == Expr::Kind::load) std::erase(values, expr.value);
    }
  }
  return values;
}

}  // namespace

Schedule schedule_kernel(const Program& program, const Kernel& kernel, const CpuTarget& target, int threads) {
  Schedule schedule;
  for (const KernelNest& part : kernel.nests) {
    schedule.nests.push_back(schedule_nest(part, kernel.heavy.has_value(), target.lanes));
    const std::int64_t vectors = std::min(divide_up(part.nest.extents.numel(), target.lanes), std::int64_t{1} << 40);
    schedule.work += vectors * cost_of(part.nest);
  }
  schedule.streamable = find_streamable(kernel);
  const std::int64_t tiles = std::clamp<std::int64_t>(schedule.work / kLeastTileWork, 1, kMostTiles);
  if (kernel.nests.size() > 1) {
    cut_rows(program, kernel, tiles, target.lanes, schedule);
    add_prefetches(kernel, schedule);
  } else if (!kernel.heavy) {
    cut_one_nest(program, kernel.nests[0].nest, tiles, threads, schedule);
  }
  return schedule;
}

}  // namespace jute::jit
