#include "jit/cpu/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "jit/cpu/tiling.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

/// Bounds on the cost of a nest's body, in the units of Cost.
constexpr int kShortBody = 8;
constexpr int kLongBody = 200;
/// How many independent vector operations a core needs to be busy.
constexpr int kOperationsInFlight = 7;
/// How far ahead a load prefetches.
constexpr std::int64_t kPrefetchedElements = 512;
/// The most cost of all pieces of a nest that is cut at its joints.
constexpr int kMostInPieces = 800;
/// What it costs to start a vector loop and run its masked tail, to start any other loop, and to combine a total's
/// lanes.
constexpr double kVectorLoopCost = 12;
constexpr double kLoopCost = 2;
constexpr double kLaneReductionCost = 14;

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
double access_cost(std::optional<std::int64_t> stride, bool is_store, int lanes) {
  // A gather goes lane by lane as a long stride does, but is likelier to stay within a few cache lines.
  if (!stride) return (is_store ? 2 : 1.25) * lanes;
  if (*stride == 0 || *stride == 1) return 1;
  if (std::abs(*stride) <= kTinyExtent) return is_store ? 6 : 3;
  return (is_store ? 1.75 : 1.25) * lanes;
}

/// Estimates the cost of one vector of a nest's points, with vectors along `axis`. Work that does not vary along
/// `hottest`, the innermost loop, is hoisted out of it, and counts `hoisted` times.
double cost_of_vector(const Nest& nest, const Dependence& dependence, int axis, int lanes, int hottest,
                      double hoisted) {
  const auto weight = [&](Axes varies) { return varies.has(hottest) ? 1.0 : hoisted; };
  double cost = 0;
  for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    double own = expr.kind == Expr::Kind::apply ? static_cast<int>(primitive(expr.prim).cost) : 0;
    if (expr.kind == Expr::Kind::load) {
      own = transposed_along(nest, dependence, expr, axis)
                ? 3
                : access_cost(dependence.stride(expr.index, axis), false, lanes);
    }
    cost += own * weight(dependence.of(id));
  }
  for (const Store& store : nest.stores) {
    const std::optional<std::int64_t> stride = dependence.stride(store.index, axis);
    // Lanes that scatter to one element must take turns.
    cost += nest.scatter ? access_cost(stride == 0 ? std::nullopt : stride, true, lanes)
                         : access_cost(stride, true, lanes) * weight(dependence.of(store.index));
  }
  return cost;
}

/// The same for any sizes of these classes.
double cost_with_vectors_along(const Nest& nest, const Dependence& dependence, int axis, int lanes) {
  int hottest = axis;
  for (int inner = 0; inner < nest.rank() && !nest.reduced.has(axis) && !nest.scatter; ++inner) {
    if (nest.reduced.has(inner) && !nest.is_tiny(inner)) hottest = inner;
  }
  const double cost = cost_of_vector(nest, dependence, axis, 8, hottest, 0.02);
  if (nest.scatter && nest.is_tiny(axis) && !nest.reduced.has(axis)) {
    // Lanes that scatter take turns anyway, while the cells of a row go at once, and its owner can be any thread.
    return (cost + 2) * 11 / static_cast<double>(nest.extents[axis]);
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

/// Returns how many copies of a long body keep the processor busy. It overlaps short bodies by itself, but cannot see
/// from one end of a long chain of dependent operations to the other.
int copies_to_hide_latency(const Nest& nest) {
  std::vector<int> depths;
  for (const Expr& expr : nest.exprs) {
    int depth = 0;
    for (const ExprId operand : expr.operands) depth = std::max(depth, operand == kNoExpr ? 0 : depths[operand]);
    // About half of a function's instructions wait for each other.
    const int own = expr.kind == Expr::Kind::apply ? static_cast<int>(primitive(expr.prim).cost) : 0;
    depths.push_back(depth + ((own + 1) / 2));
  }
  const int wanted = kOperationsInFlight * std::ranges::max(depths) / cost_of(nest);
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(wanted, 1, 4))));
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
    // Two outer axes, such as the batch and the heads, may have too few steps for all threads, and leave the work to a
    // third.
    const auto is_plain = [&](int axis) {
      const auto is_dense = [&](const Expr& expr) {
        return expr.kind == Expr::Kind::load && expr.index.factor_of(axis) == 1;
      };
      return axis < schedule.vector_axis && !nest.is_tiny(axis) && !nest.reduced.has(axis) &&
             axis != schedule.cut_axis && (axis == 2 || std::ranges::none_of(nest.exprs, is_dense));
    };
    if (!column && is_plain(0) && is_plain(1) && is_plain(2)) schedule.row_axes = 2;
    schedule.column_axis =
        first_axis([&](int axis) { return axis != schedule.row_axis && axis >= 2 * (schedule.row_axes - 1); });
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

/// Cuts the innermost axis along which parts are joined, as by a concatenation.
void cut_at_joints(const Nest& nest, NestSchedule& schedule) {
  for (int axis = nest.rank() - 1; axis >= 0 && !schedule.cut_axis; --axis) {
    std::set<std::int64_t> cuts{0, nest.extents[axis]};
    for (const Expr& expr : nest.exprs) {
      if (expr.kind != Expr::Kind::guarded || nest.exprs[expr.guard].is_border) continue;
      if (const std::optional<Range> part = holds_along(nest.exprs[expr.guard], axis)) {
        for (const std::int64_t cut : {part->low, part->high + 1}) {
          cuts.insert(std::clamp<std::int64_t>(cut, 0, nest.extents[axis]));
        }
      }
    }
    if (cuts.size() == 2 || (std::ssize(cuts) - 1) * cost_of(nest) > kMostInPieces) continue;
    schedule.cut_axis = axis;
    schedule.cuts.assign(cuts.begin(), cuts.end());
  }
}

NestSchedule schedule_nest(const FusedKernel& kernel, const KernelNest& part, bool has_rows_in_lanes, int lanes) {
  const bool is_epilogue = kernel.heavy.has_value();
  const Nest& nest = part.nest;
  const Dependence dependence(nest);
  NestSchedule schedule;
  if (is_epilogue || has_rows_in_lanes) {
    schedule.vector_axis = part.row_axis.value_or(1);
  } else {
    schedule.vector_axis = choose_vector_axis(nest, kernel.planes > 1, lanes);
  }
  cut_at_joints(nest, schedule);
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
    const bool goes_inside = (nest.is_tiny(axis) || has_rows_in_lanes) && is_inner && axis != schedule.row_axis &&
                             axis != schedule.column_axis && !nest.reduced.has(schedule.vector_axis) && !nest.scatter;
    if (nest.reduced.has(axis) && !nest.scatter) {
      schedule.reduced.push_back(axis);
    } else {
      (goes_inside ? schedule.inner : schedule.outer).push_back(axis);
    }
  }
  if (!schedule.inner.empty() && nest.is_tiny(schedule.inner.back())) schedule.copies = std::min(schedule.copies, 1);
  if (!schedule.inner.empty() || has_rows_in_lanes) return schedule;
  const bool fills_vectors = nest.extents[schedule.vector_axis] > 1 && !nest.is_tiny(schedule.vector_axis);
  if (fills_vectors && !nest.scatter && !nest.reduced.has(schedule.vector_axis) && schedule.copies == 0) {
    schedule.masked_copies = copies_to_hide_latency(nest);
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

/// Returns how many elements ahead a load prefetches if it walks through its value. The hardware follows few streams,
/// no masked load, and no jump from one short row to the next, as through the heads of a permuted tensor.
std::optional<std::int64_t> distance_ahead(const Nest& nest, const NestSchedule& loops, const Index& address) {
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (!address.mentions(axis)) return std::nullopt;
  }
  const std::int64_t step = loops.outer.empty() ? 0 : address.factor_of(loops.outer.back());
  const auto lies_between = [&](int axis) { return address.factor_of(axis) > 1 && address.factor_of(axis) < step; };
  if (std::ranges::none_of(loops.outer, lies_between)) return kPrefetchedElements;
  return step * ceil_div(kPrefetchedElements, nest.extents[loops.vector_axis]);
}

/// Chooses the loads that prefetch, one or two of each input. The first nest to touch a block waits for memory, and the
/// others leave memory idle. So the most expensive nest that reads an input prefetches the next block of it. A
/// reduction down columns does too, since it walks through a block in an order that the processor does not foresee.
void add_prefetches(const Arrangement& arrangement, Schedule& schedule) {
  const FusedKernel& kernel = arrangement.kernel;
  struct Reader {
    std::size_t nest;
    ExprId first_load, last_load;
  };
  std::map<ValueId, Reader> most_expensive;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const Nest& nest = kernel.nests[position].nest;
    for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
      const Expr& load = nest.exprs[id];
      if (load.kind != Expr::Kind::load || load.index.factor_of(schedule.nests[position].vector_axis) != 1) continue;
      Reader& known = most_expensive.try_emplace(load.value, Reader{position, id, id}).first->second;
      if (cost_of(nest) > cost_of(kernel.nests[known.nest].nest)) known = {position, id, id};
      if (known.nest == position) known.last_load = id;
    }
  }
  for (const Local& local : kernel.locals) most_expensive.erase(local.value);
  for (const FieldCopy& copy : arrangement.field_copies) most_expensive.erase(copy.value);

  for (const auto& [value, reader] : most_expensive) {
    const Nest& nest = kernel.nests[reader.nest].nest;
    NestSchedule& loops = schedule.nests[reader.nest];
    const Index& address = nest.exprs[reader.first_load].index;
    const bool is_one_stream = loops.vector_axis == loops.row_axis && nest.reduced.empty();
    if (schedule.has_blocks && !is_one_stream && address.factor_of(*loops.row_axis) != 0) {
      loops.prefetches[reader.first_load] = address.factor_of(*loops.row_axis) * schedule.block_rows;
    } else if (const std::optional<std::int64_t> distance = distance_ahead(nest, loops, address)) {
      loops.prefetches[reader.first_load] = loops.prefetches[reader.last_load] = *distance;
    }
  }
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

double estimate_cost(const FusedKernel& kernel, bool has_rows_in_lanes, int lanes) {
  double total = 0;
  for (const KernelNest& part : kernel.nests) {
    const Nest& nest = part.nest;
    const NestSchedule loops = schedule_nest(kernel, part, has_rows_in_lanes, lanes);
    const int axis = loops.vector_axis;
    const auto extent = [&](int of) { return static_cast<double>(nest.extents[of]); };
    const bool is_batch = axis == 0;
    const double vectors =
        is_batch || extent(axis) >= kLongExtent ? extent(axis) / lanes : std::ceil(extent(axis) / lanes);

    int hottest = axis;
    for (const std::vector<int>& axes : {loops.inner, nest.reduced.has(axis) ? std::vector<int>() : loops.reduced}) {
      for (const int inside : axes) hottest = nest.is_tiny(inside) ? hottest : inside;
    }
    const double trips = hottest == axis ? vectors : extent(hottest);
    const double hoisted = hottest == 0 ? 0 : 1 / trips;
    double per_vector = cost_of_vector(nest, Dependence(nest), axis, lanes, hottest, hoisted) + (kLoopCost * hoisted);
    const double points = static_cast<double>(nest.extents.numel()) / extent(axis);
    total += points * vectors * per_vector;
    if (is_batch) continue;
    // Loops inside the vector loop share its start, and reduced loops around it share one combining of lanes.
    double starts = 1, results = 1;
    for (const int outer : loops.outer) results = starts *= extent(outer);
    if (nest.reduced.has(axis)) {
      starts = points;
      const auto totals = std::ranges::count_if(nest.stores, [](const Store& s) { return s.combine.has_value(); });
      if (!nest.reduced.has(0)) total += results * kLaneReductionCost * static_cast<double>(totals);
    } else if (nest.reduced.has(0)) {
      starts *= extent(0) / 64;
    }
    total += starts * kVectorLoopCost;
  }
  return total;
}

std::optional<Range> holds_along(const Expr& expr, int axis) {
  const std::span<const Term> terms = expr.index.terms();
  const bool is_shift = terms.size() == 1 && terms[0].atom.is_coordinate(axis) && terms[0].factor == 1;
  if (expr.kind != Expr::Kind::condition || !is_shift) return std::nullopt;
  return Range{-expr.index.constant(), expr.extent - 1 - expr.index.constant()};
}

Schedule schedule_kernel(const Program& program, const Arrangement& arrangement, const CpuTarget& target, int threads) {
  const FusedKernel& kernel = arrangement.kernel;
  const bool has_rows_in_lanes = arrangement.blocks.has_value();
  Schedule schedule;
  for (const KernelNest& part : kernel.nests) {
    schedule.nests.push_back(schedule_nest(kernel, part, has_rows_in_lanes, target.lanes));
  }
  if (kernel.heavy) return schedule;  // The heavy kernel calls its epilogue on its own tiles, while they are in cache.
  cut_into_tiles(program, arrangement, target.lanes, threads, schedule);
  if (has_rows_in_lanes) return schedule;  // Its loads and stores go to the scratch.
  add_prefetches(arrangement, schedule);
  schedule.streamable = find_streamable(kernel);
  return schedule;
}

}  // namespace jute::jit
