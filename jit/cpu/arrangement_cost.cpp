#include "jit/cpu/arrangement_cost.h"

#include <algorithm>

#include "jit/cpu/schedule.h"
#include "jit/cpu/vector_cost.h"

namespace jute::jit {
namespace {

// These are measured, in the units of Cost.
/// Starting a vector loop, starting any other loop, and combining the lanes of a total.
constexpr double kVectorLoopCost = 12, kLoopCost = 2, kLaneReductionCost = 14;
/// How much slower a vector is in the masked loop, which overlaps no latencies.
constexpr double kMaskedSlowdown = 1.2;
/// Starting to transpose, and transposing a vector in registers and element by element.
constexpr double kTransposeStartCost = 50, kTransposeCost = 8, kScalarTransposeCost = 48;

/// Copies of more elements come from the L2 cache. A field copy is read at every point, and a block only a few times.
constexpr std::int64_t kL1Elements = 10'000;
constexpr double kL2CopySlowdown = 1.6, kL2BlockCost = 3;

/// How many vectors run along `axis`. The outermost axis counts in fractions, so that its size never tips a choice.
double vectors_along(const Nest& nest, int axis, int lanes) {
  const std::int64_t extent = nest.extents[axis];
  if (axis == 0 || extent >= kLongExtent) return static_cast<double>(extent) / lanes;
  const std::int64_t unmasked = extent / (2 * lanes) * 2;
  return static_cast<double>(unmasked) + (kMaskedSlowdown * static_cast<double>(ceil_div(extent, lanes) - unmasked));
}

double cost_of_nest(const Nest& nest, const NestSchedule& loops, int lanes) {
  const int axis = loops.vector_axis;
  const auto extent = [&](int of) { return static_cast<double>(nest.extents[of]); };
  int hottest = axis;
  for (const std::vector<int>& axes : {loops.inner, nest.reduced.has(axis) ? std::vector<int>() : loops.reduced}) {
    for (const int inside : axes) hottest = nest.is_tiny(inside) ? hottest : inside;
  }
  const double vectors = vectors_along(nest, axis, lanes);
  const double hoisted = hottest == 0 ? 0 : 1 / (hottest == axis ? vectors : extent(hottest));
  const double lines = static_cast<double>(nest.extents.numel()) / extent(axis);
  const double cost =
      lines * vectors * (cost_of_vector(nest, Dependence(nest), axis, lanes, hottest, hoisted) + (kLoopCost * hoisted));
  if (axis == 0) return cost;

  double results = 1;
  for (const int outer : loops.outer) results *= extent(outer);
  if (nest.reduced.has(axis)) {
    const auto totals =
        std::ranges::count_if(nest.stores, [](const Store& store) { return store.combine.has_value(); });
    return cost + (lines * kVectorLoopCost) +
           (nest.reduced.has(0) ? 0 : results * kLaneReductionCost * static_cast<double>(totals));
  }
  // A sum down columns starts its vector loop once for many rows.
  if (nest.reduced.has(0)) return cost;
  const double tiles = loops.transposed.empty() ? 0 : results / extent(loops.outer.back());
  return cost + (results * kVectorLoopCost) + (tiles * kTransposeStartCost);
}

double cost_of_transposes(const Program& program, const FusedKernel& kernel, const TransposedBlocks& blocks,
                          int lanes) {
  const Nest& nest = kernel.nests[0].nest;
  const bool has_planes = kernel.planes > 1;
  const double vectors = vectors_along(nest, has_planes ? 1 : 0, lanes) * static_cast<double>(kernel.planes);
  double cost =
      blocks.fields() * blocks.rows > kL1Elements ? kL2BlockCost * vectors * static_cast<double>(blocks.fields()) : 0;
  for (const TransposedBlock& block : blocks.values) {
    if (!block.is_read && !block.is_written) continue;
    // Fields move 16 bytes at a time.
    const std::int64_t size = size_of(program[block.value].dtype), group = 16 / size;
    const bool is_in_registers = size >= 4 && block.fields >= group && (!has_planes || kernel.rows >= lanes);
    cost += vectors * (is_in_registers ? kTransposeCost * static_cast<double>(round_up(block.fields, group) * size) / 4
                                       : kScalarTransposeCost * static_cast<double>(block.fields));
    if (has_planes) cost += kTransposeStartCost * static_cast<double>(kernel.planes);
  }
  return cost;
}

}  // namespace

bool leaves_l1_cache(const FieldCopy& copy) { return copy.count * copy.fields > kL1Elements; }

double estimate_cost(const Program& program, const Arrangement& arrangement, int lanes) {
  const auto& [kernel, field_copies, blocks] = arrangement;
  double cost = blocks ? cost_of_transposes(program, kernel, *blocks, lanes) : 0;
  for (const KernelNest& part : kernel.nests) {
    cost += cost_of_nest(part.nest, schedule_nest(kernel, part, blocks.has_value(), lanes), lanes);
  }
  return std::ranges::any_of(field_copies, leaves_l1_cache) ? cost * kL2CopySlowdown : cost;
}

}  // namespace jute::jit
