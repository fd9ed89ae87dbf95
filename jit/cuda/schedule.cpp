#include "jit/cuda/schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "jit/ir/size_classes.h"

namespace jute::jit::cuda {
namespace {

constexpr int kPackBytes = 16;
constexpr int kWidestPack = 8;
/// The first architecture that adds four floats in one atomic instruction.
constexpr int kSmWithPackedAtomics = 90;
/// The most transposed operands. Their tiles must fit in 48 KB of shared memory.
constexpr std::size_t kMostTransposed = 4;
/// Bounds on the cost of a nest's body, in the units of Cost. Each point of a step is a copy of the body, which takes
/// registers and time to compile, and the arithmetic of a long body hides memory's latency by itself.
constexpr int kShortBody = 32;
constexpr int kMediumBody = 64;
constexpr int kLongBody = 200;

/// Returns the axes of the loop that a thread runs for one result. Work that varies along none of them is hoisted out.
Axes hot_axes(const KernelNest& part) {
  const Nest& nest = part.nest;
  if (part.row_axis) return {Axes::all(nest.rank()).bits & ~Axes::only(*part.row_axis).bits};
  return nest.reduced.empty() || nest.scatter ? Axes::all(nest.rank()) : nest.reduced;
}

/// Estimates the memory transactions that a warp takes for an access. No stride means a gather.
double access_cost(std::optional<std::int64_t> stride) {
  if (!stride) return 4;
  return *stride == 0 ? 0.25 : static_cast<double>(std::abs(*stride) <= kTinyExtent ? std::abs(*stride) : 8);
}

/// Plain stores are contiguous along the last axis, so that is the default. A reduction takes the axis that suits its
/// loads.
int choose_vector_axis(const KernelNest& part, const Dependence& dependence, const std::vector<Access>& hot) {
  const Nest& nest = part.nest;
  int best = nest.rank() - 1;
  if (part.row_axis || nest.scatter || nest.reduced.empty()) return best;
  const auto cost_along = [&](int axis) {
    double cost = 0;
    for (const Access& access : hot) cost += access_cost(dependence.stride(*access.index, axis));
    return cost;
  };
  double least = 0.8 * cost_along(best);
  for (int axis = best - 1; axis >= 0; --axis) {
    if (!nest.is_tiny(axis) && cost_along(axis) < least) std::tie(best, least) = std::pair(axis, cost_along(axis));
  }
  return best;
}

void find_transposed(const Nest& nest, const Dependence& dependence, NestSchedule& schedule) {
  if (nest.is_tiny(schedule.vector_axis)) return;
  for (const Access& access : accesses_of(nest)) {
    const std::optional<std::int64_t> stride = dependence.stride(*access.index, schedule.vector_axis);
    if (access.load == kNoExpr || access.guard != kNoExpr || !stride || std::abs(*stride) <= kTinyExtent) continue;
    for (int axis = 0; axis < schedule.vector_axis && schedule.transposed.size() < kMostTransposed; ++axis) {
      const bool agrees = schedule.transposed.empty() || axis == schedule.tile_axis;
      if (agrees && !nest.is_tiny(axis) && dependence.stride(*access.index, axis) == 1) {
        schedule.tile_axis = axis;
        schedule.transposed.push_back(access.load);
        break;
      }
    }
  }
}

/// Whether a scatter should use packs. If each lane needs an atomic of its own, packs would only spread a warp's
/// atomics over more memory.
bool scatters_packs(const Program& program, const Nest& nest, const Dependence& dependence, int width,
                    const CudaTarget& target) {
  const Store& store = nest.stores[0];
  if (!is_packed(dependence, accesses_of(nest).back(), nest.rank() - 1)) return false;
  const bool has_instruction = target.sm >= kSmWithPackedAtomics && width == 4 && store.combine == Combine::add &&
                               program[store.value].dtype == Dtype::float32;
  return collisions_of(nest) == Collisions::harmless || has_instruction;
}

int choose_width(const Program& program, const Nest& nest, const Dependence& dependence, const std::vector<Access>& hot,
                 int axis) {
  int packed = 0;
  int scattered = 0;
  for (const Access& access : hot) {
    if (dependence.of(*access.index).has(axis)) ++(is_packed(dependence, access, axis) ? packed : scattered);
  }
  // With packs, accesses that are not packed leave gaps between neighbouring threads.
  if (scattered > packed || cost_of(nest) > kLongBody || nest.extents[axis] == 1) return 1;
  int width = packed > 0 && cost_of(nest) <= kMediumBody ? kWidestPack : kWidestPack / 2;
  for (const Access& access : accesses_of(nest)) {
    if (is_packed(dependence, access, axis)) width = std::min(width, kPackBytes / size_of(program[access.value].dtype));
  }
  if (!nest.is_tiny(axis)) return width;
  const auto extent = static_cast<unsigned>(nest.extents[axis]);
  return std::has_single_bit(extent) ? std::min<int>(width, extent) : 1;
}

bool fills_packs(const Nest& nest, const Dependence& dependence, int axis, int width) {
  const auto is_aligned = [&](const Access& access) {
    const bool moves = access.index->mentions([](const Atom& atom) { return atom.kind == Atom::Kind::offset; });
    return (moves || access.index->constant() % width == 0) &&
           std::ranges::all_of(access.index->terms(), [&](const Term& term) {
             return term.atom.is_coordinate(axis) || term.atom.kind == Atom::Kind::offset || term.factor % width == 0;
           });
  };
  return width > 1 && nest.extents[axis] % width == 0 &&
         std::ranges::all_of(accesses_of(nest), [&](const Access& access) {
           return !is_packed(dependence, access, axis) || is_aligned(access);
         });
}

/// Chooses how many packs or points a thread takes in a step. Threads that end after one step are numerous enough to
/// keep memory busy. Threads that loop need more loads in flight each.
void choose_copies(const FusedKernel& kernel, const KernelNest& part, std::int64_t loads, NestSchedule& schedule) {
  const int cost = cost_of(part.nest);
  int whole_cost = 0;
  for (const KernelNest& other : kernel.nests) whole_cost += cost_of(other.nest);
  const int most = whole_cost > kMediumBody ? 2 : 4;
  if (cost <= kMediumBody && part.nest.extents.numel() > 1) schedule.singles = cost <= kShortBody ? most : 2;

  const int pack_cost = schedule.width == kWidestPack ? 2 * cost : cost;
  if (!part.row_axis && (part.nest.reduced.empty() || part.nest.scatter)) {
    schedule.packs = loads <= 1 && pack_cost <= kShortBody ? 2 : 1;
  } else if (pack_cost <= kMediumBody && loads <= 6) {
    schedule.packs = pack_cost <= kShortBody / 2 && loads <= 2 ? most : 2;
  }
}

}  // namespace

std::vector<Access> accesses_of(const Nest& nest) {
  std::vector<Access> accesses;
  for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    if (expr.kind == Expr::Kind::load) accesses.push_back({expr.value, &expr.index, expr.guard, id});
  }
  for (const Store& store : nest.stores) accesses.push_back({store.value, &store.index, store.guard, kNoExpr});
  return accesses;
}

bool is_packed(const Dependence& dependence, const Access& access, int axis) {
  return dependence.stride(*access.index, axis) == 1 && !dependence.of_guard(access.guard).has(axis);
}

Collisions collisions_of(const Nest& nest) {
  const Store& store = nest.stores[0];
  if (!nest.scatter || nest.reduced.empty()) return Collisions::harmless;
  if (store.combine != Combine::assign) return Collisions::atomic;
  return Dependence(nest).of(store.expr).meets(nest.reduced) ? Collisions::ordered : Collisions::harmless;
}

NestSchedule schedule_nest(const Program& program, const FusedKernel& kernel, const KernelNest& part,
                           const CudaTarget& target) {
  const Nest& nest = part.nest;
  const Dependence dependence(nest);
  std::vector<Access> hot = accesses_of(nest);
  std::erase_if(hot, [&](const Access& access) { return !dependence.of(*access.index).meets(hot_axes(part)); });

  NestSchedule schedule;
  const int axis = schedule.vector_axis = choose_vector_axis(part, dependence, hot);
  if (!part.row_axis && !nest.scatter && nest.reduced.empty()) find_transposed(nest, dependence, schedule);
  if (!schedule.transposed.empty() || axis == part.row_axis || collisions_of(nest) == Collisions::ordered) {
    return schedule;
  }
  schedule.width = choose_width(program, nest, dependence, hot, axis);
  if (nest.scatter && !scatters_packs(program, nest, dependence, schedule.width, target)) schedule.width = 1;
  schedule.fills_packs = fills_packs(nest, dependence, axis, schedule.width);

  const auto loads = std::ranges::count_if(hot, [](const Access& access) { return access.load != kNoExpr; });
  choose_copies(kernel, part, loads, schedule);
  return schedule;
}

}  // namespace jute::jit::cuda
