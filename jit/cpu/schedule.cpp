#include "jit/cpu/schedule.h"

#include <algorithm>

#include "jit/cpu/prefetching.h"
#include "jit/cpu/tiling.h"
#include "jit/cpu/vector_cost.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

/// Bounds on the cost of a nest's body, in the units of Cost. Up to the second, a core overlaps iterations by itself.
constexpr int kShortBody = 8;
constexpr int kOverlappedBody = 64;
constexpr int kLongBody = 200;
/// How many independent vector operations a core needs to be busy.
constexpr int kOperationsInFlight = 7;
/// The registers of more copies would not suffice.
constexpr int kMostCopies = 5;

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
  return std::clamp(kOperationsInFlight * std::ranges::max(depths) / cost_of(nest), 1, kMostCopies);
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
             axis != schedule.joints.axis && (axis == 2 || std::ranges::none_of(nest.exprs, is_dense));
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
    // A small target is better copied for each tile than shared out.
    if (nest.reduced.has(0) && nest.stores[0].combine != Combine::assign) schedule.column_axis = 0;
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
  schedule.joints = find_joints(nest);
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
    const bool is_short = nest.is_tiny(axis) || schedule.joints.are_close_along(axis) || has_rows_in_lanes;
    const bool goes_inside = is_short && is_inner && axis != schedule.row_axis && axis != schedule.column_axis &&
                             !nest.reduced.has(schedule.vector_axis) && !nest.scatter;
    if (nest.reduced.has(axis) && !nest.scatter) {
      schedule.reduced.push_back(axis);
    } else {
      (goes_inside ? schedule.inner : schedule.outer).push_back(axis);
    }
  }
  if (!schedule.inner.empty() &&
      (nest.is_tiny(schedule.inner.back()) || schedule.joints.are_close_along(schedule.inner.back()))) {
    schedule.copies = std::min(schedule.copies, 1);
  }
  if (!schedule.inner.empty() || has_rows_in_lanes) return schedule;
  const bool fills_vectors = nest.extents[schedule.vector_axis] > 1 && !nest.is_tiny(schedule.vector_axis);
  if (fills_vectors && !nest.scatter && !nest.reduced.has(schedule.vector_axis) && cost_of(nest) > kOverlappedBody) {
    const int copies = copies_to_hide_latency(nest);
    if (schedule.copies == 0 || copies > 3) std::tie(schedule.copies, schedule.masked_copies) = std::pair(0, copies);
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
