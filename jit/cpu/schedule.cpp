#include "jit/cpu/schedule.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "jit/cpu/tiling.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

/// Bounds on the cost of a nest's body, in the units of Cost.
constexpr int kShortBody = 8;
constexpr int kLongBody = 200;

/// Returns the axis along which `load` is contiguous, if it must be transposed to be read along `vector_axis`.
std::optional<int> transposed_along(const Nest& nest, const Dependence& dependence, const Expr& load, int vector_axis) {
  if (load.kind != Expr::Kind::load || load.guard != kNoExpr || !nest.reduced.empty() || nest.scatter) {
    return std::nullopt;
  }
  const std::optional<std::int64_t> stride = dependence.stride(load.index, vector_axis);
  if (!stride || std::abs(*stride) <= kTinyExtent || nest.is_tiny(vector_axis)) return std::nullopt;
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (!nest.is_tiny(axis) && dependence.stride(load.index, axis) == 1) return axis;
  }
  return std::nullopt;
}

/// Estimates the instructions that loading or storing one vector takes. No stride means a gather or a scatter.
double access_cost(std::optional<std::int64_t> stride, bool is_store) {
  // A gather goes lane by lane as a long stride does, but is likelier to stay within a few cache lines.
  if (!stride) return is_store ? 16 : 10;
  if (*stride == 0 || *stride == 1) return 1;
  if (std::abs(*stride) <= kTinyExtent) return is_store ? 6 : 3;
  return is_store ? 14 : 10;
}

/// Estimates the cost of a nest with vectors along `axis`. Work that is hoisted out of the innermost loop counts
/// little.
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
    if (expr.kind == Expr::Kind::load) {
      own =
          transposed_along(nest, dependence, expr, axis) ? 3 : access_cost(dependence.stride(expr.index, axis), false);
    }
    cost += own * weight(dependence.of(id));
  }
  for (const Store& store : nest.stores) {
    const std::optional<std::int64_t> stride = dependence.stride(store.index, axis);
    // Lanes that scatter to one element must take turns.
    cost += nest.scatter ? access_cost(stride == 0 ? std::nullopt : stride, true)
                         : access_cost(stride, true) * weight(dependence.of(store.index));
  }
  return nest.is_tiny(axis) ? (cost + 2) * 1.5 * lanes / static_cast<double>(nest.extents[axis]) : cost;
}

int choose_copies(const Nest& nest, const Dependence& dependence, int vector_axis) {
  if (nest.extents[vector_axis] == 1 || nest.is_tiny(vector_axis)) return 0;
  const int cost = cost_of(nest);
  if (cost > kLongBody) return 0;  // Masks cost such a body little, and a second loop would double its compile time.
  bool is_irregular = false;
  Nest::each_index(nest, [&](const Index& index) { is_irregular |= !dependence.stride(index, vector_axis); });
  if (is_irregular || nest.scatter) return 1;
  const auto totals = std::ranges::count_if(nest.stores, [](const Store& store) { return store.combine.has_value(); });
  // A short body is bound by the latency of its totals. A longer one hides that, and each copy is expensive to compile.
  return totals > 0 && totals <= 2 && cost <= kShortBody ? 4 : 2;
}

/// Whether a long body is mostly one chain of dependent operations, as an iterated formula is.
bool is_long_chain(const Nest& nest) {
  std::vector<int> depths;
  for (const Expr& expr : nest.exprs) {
    int depth = 0;
    for (const ExprId operand : expr.operands) depth = std::max(depth, operand == kNoExpr ? 0 : depths[operand]);
    depths.push_back(depth + (expr.kind == Expr::Kind::apply ? static_cast<int>(primitive(expr.prim).cost) : 0));
  }
  return cost_of(nest) > kLongBody && 3 * std::ranges::max(depths) > cost_of(nest);
}

/// Chooses the axes that the grid's rows and columns cut, for a kernel of one nest.
void choose_tile_axes(const Nest& nest, const Dependence& dependence, NestSchedule& schedule) {
  const auto first_axis = [&](auto suits) -> std::optional<int> {
    for (int axis = 0; axis < nest.rank(); ++axis) {
      if (!nest.is_tiny(axis) && suits(axis)) return axis;
    }
    return std::nullopt;
  };
  if (!nest.scatter) {
    // A reduction down long columns misses the cache at every step. If that axis is the rows, blocks take it a few
    // steps at a time.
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
  if (schedule.splits_target) {
    schedule.row_axis.reset();
  } else if (!schedule.row_axis && nest.stores[0].combine.value_or(Combine::assign) != Combine::assign) {
    // Any points may collide, as in a histogram. Each tile then needs its own copy of the target, so only a small
    // target gets several tiles.
    schedule.row_axis = first_axis([](int) { return true; });
  }
}

/// Whether a step along `axis` stays in the cache lines that a vector has just read, as the colours of a pixel do.
bool interleaves_loads(const Nest& nest, int axis, int vector_axis) {
  return std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
    return expr.kind == Expr::Kind::load && expr.index.factor_of(axis) == 1 && expr.index.factor_of(vector_axis) > 1;
  });
}

NestSchedule schedule_nest(const FusedKernel& kernel, const KernelNest& part, int lanes) {
  const bool is_epilogue = kernel.heavy.has_value();
  const Nest& nest = part.nest;
  const Dependence dependence(nest);
  NestSchedule schedule;
  schedule.vector_axis = is_epilogue ? 1 : choose_vector_axis(nest, kernel.planes > 1, lanes);
  schedule.copies = choose_copies(nest, dependence, schedule.vector_axis);
  if (is_epilogue) {
    schedule.row_axis = 0;
    schedule.column_axis = 1;
  } else if (part.row_axis) {
    schedule.row_axis = part.row_axis;
    if (kernel.planes > 1) schedule.column_axis = 0;
  } else {
    choose_tile_axes(nest, dependence, schedule);
  }

  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (axis == schedule.vector_axis) continue;
    const bool is_inner = axis > schedule.vector_axis || interleaves_loads(nest, axis, schedule.vector_axis);
    const bool can_unroll = nest.is_tiny(axis) && is_inner && axis != schedule.row_axis &&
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
  const bool fills_vectors = nest.extents[schedule.vector_axis] > 1 && !nest.is_tiny(schedule.vector_axis);
  if (fills_vectors && !nest.scatter && !nest.reduced.has(schedule.vector_axis) && is_long_chain(nest)) {
    schedule.masked_copies = 2;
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

/// Chooses the loads that prefetch. The first nest to touch a block waits for memory, and the others leave memory idle.
/// So the most expensive nest that reads an input prefetches the next block of it. A reduction down columns does
/// too, since it walks through a block in an order that the processor does not foresee.
void add_prefetches(const FusedKernel& kernel, Schedule& schedule) {
  struct Reader {
    std::size_t nest;
    ExprId load;
  };
  std::map<ValueId, Reader> most_expensive;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const Nest& nest = kernel.nests[position].nest;
    const std::optional<int> row_axis = schedule.nests[position].row_axis;
    const int vector_axis = schedule.nests[position].vector_axis;
    const bool is_one_stream = vector_axis == row_axis && nest.reduced.empty();
    for (ExprId id = 0; id < std::ssize(nest.exprs) && !is_one_stream; ++id) {
      const Expr& load = nest.exprs[id];
      if (load.kind != Expr::Kind::load || load.index.factor_of(vector_axis) != 1 || !load.index.mentions(*row_axis)) {
        continue;
      }
      if (std::ranges::any_of(kernel.locals, [&](const Local& local) { return local.value == load.value; })) continue;
      const auto [known, is_new] = most_expensive.try_emplace(load.value, Reader{position, id});
      if (cost_of(nest) > cost_of(kernel.nests[known->second.nest].nest)) known->second = {position, id};
    }
  }
  for (const auto& [value, reader] : most_expensive) {
    const Index& address = kernel.nests[reader.nest].nest.exprs[reader.load].index;
    const std::int64_t row_stride = address.factor_of(*schedule.nests[reader.nest].row_axis);
    if (row_stride != 0) {
      schedule.nests[reader.nest].prefetches.emplace_back(reader.load, row_stride * schedule.block_rows);
    }
  }
  for (NestSchedule& loops : schedule.nests) std::ranges::sort(loops.prefetches);
}

/// Returns the results that the kernel stores plainly and does not read again.
std::vector<ValueId> find_streamable(const FusedKernel& kernel) {
  std::vector<ValueId> values;
  for (const KernelNest& part : kernel.nests) {
    for (const Store& store : part.nest.stores) {
      if (!store.combine) values.push_back(store.value);
    }
    for (const Expr& expr : part.nest.exprs) {
      if (expr.kind == Expr::Kind::load) std::erase(values, expr.value);
    }
  }
  return values;
}

}  // namespace

int choose_vector_axis(const Nest& nest, bool has_planes, int lanes) {
  int best = nest.rank() - 1;
  if (nest.rank() == 1) return best;
  const Dependence dependence(nest);
  // The innermost axis is the likeliest to be long, so another must be clearly better.
  double least = 0.8 * cost_with_vectors_along(nest, dependence, best, lanes);
  for (int axis = best - 1; axis >= (has_planes ? 1 : 0); --axis) {
    // Where the last write must win, points that can collide must keep their order.
    if (nest.scatter && nest.stores[0].combine == Combine::assign && nest.reduced.has(axis)) continue;
    const double cost = cost_with_vectors_along(nest, dependence, axis, lanes);
    if (nest.extents[axis] > 1 && cost < least) std::tie(best, least) = std::pair(axis, cost);
  }
  return best;
}

Schedule schedule_kernel(const Program& program, const FusedKernel& kernel, const CpuTarget& target, int threads) {
  Schedule schedule;
  for (const KernelNest& part : kernel.nests) {
    schedule.nests.push_back(schedule_nest(kernel, part, target.lanes));
  }
  if (kernel.heavy) return schedule;  // The heavy kernel calls its epilogue on its own tiles, while they are in cache.
  cut_into_tiles(program, kernel, target.lanes, threads, schedule);
  if (schedule.has_blocks) add_prefetches(kernel, schedule);
  schedule.streamable = find_streamable(kernel);
  return schedule;
}

}  // namespace jute::jit
