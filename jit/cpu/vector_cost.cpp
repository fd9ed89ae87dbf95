#include "jit/cpu/vector_cost.h"

#include <cstdlib>
#include <tuple>
#include <utility>

#include "jit/cpu/joints.h"

namespace jute::jit {
namespace {

/// Costs that choose the vector axis count this many lanes, whatever the target has.
constexpr int kTypicalLanes = 8;

/// Estimates the instructions that loading or storing one vector takes. No stride means a gather or a scatter.
double access_cost(std::optional<std::int64_t> stride, bool is_store, int lanes) {
  // A gather goes lane by lane as a long stride does, but is likelier to stay within a few cache lines.
  if (!stride) return (is_store ? 2 : 1.25) * lanes;
  if (*stride == 0 || *stride == 1) return 1;
  if (std::abs(*stride) <= kTinyExtent) return (is_store ? 0.75 : 0.375) * lanes;
  return (is_store ? 1.75 : 1.25) * lanes;
}

double cost_with_vectors_along(const Nest& nest, const Dependence& dependence, int axis, int lanes) {
  int hottest = axis;
  for (int inner = 0; inner < nest.rank() && !nest.reduced.has(axis) && !nest.scatter; ++inner) {
    if (nest.reduced.has(inner) && !nest.is_tiny(inner)) hottest = inner;
  }
  const double cost = cost_of_vector(nest, dependence, axis, kTypicalLanes, hottest, 0.02);
  if (nest.scatter && nest.is_tiny(axis) && !nest.reduced.has(axis)) {
    // Lanes that scatter take turns anyway, while the cells of a row go at once, and its owner can be any thread.
    return (cost + 2) * 11 / static_cast<double>(nest.extents[axis]);
  }
  if (find_joints(nest).are_close_along(axis)) return (cost + 2) * 1.5 * lanes;
  return nest.is_tiny(axis) ? (cost + 2) * 1.5 * lanes / static_cast<double>(nest.extents[axis]) : cost;
}

}  // namespace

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

}  // namespace jute::jit
