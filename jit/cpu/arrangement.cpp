#include "jit/cpu/arrangement.h"

#include <algorithm>
#include <utility>

#include "jit/cpu/schedule.h"
#include "jit/cpu/vector_cost.h"
#include "jit/passes/fusion/normalize_axes.h"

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
/// The most elements of an image that a kernel takes through one nest after another, with no window.
constexpr std::int64_t kLargestWholeImage = 1 << 13;

bool leaves_l1_cache(const FieldCopy& copy) { return copy.count * copy.fields > kL1Elements; }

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

/// Estimates a kernel's time at its exact sizes.
double estimate(const Program& program, const Arrangement& arrangement, int lanes) {
  const auto& [kernel, field_copies, blocks] = arrangement;
  double cost = blocks ? cost_of_transposes(program, kernel, *blocks, lanes) : 0;
  for (const KernelNest& part : kernel.nests) {
    cost += cost_of_nest(part.nest, schedule_nest(kernel, part, blocks.has_value(), lanes), lanes);
  }
  return std::ranges::any_of(field_copies, leaves_l1_cache) ? cost * kL2CopySlowdown : cost;
}

/// Whether a nest has a short inner axis, or picks fields from short records.
bool has_short_rows(const KernelNest& part) {
  const Nest& nest = part.nest;
  const auto reads_fields = [&](const Expr& expr) {
    const std::int64_t stride = expr.index.factor_of(nest.rank() - 1);
    return expr.kind == Expr::Kind::load && stride > kTinyExtent && stride < kLongExtent;
  };
  return std::ranges::any_of(nest.extents.begin() + 1, nest.extents.end(),
                             [](std::int64_t size) { return size < kLongExtent; }) ||
         std::ranges::any_of(nest.exprs, reads_fields);
}

/// Whether a nest reads a whole value whose outermost axis is not its own. That axis may be the batch, whose size must
/// not change the kernel.
bool moves_a_batch_inside(const Program& program, const Nest& nest) {
  return std::ranges::any_of(nest.exprs, [&](const Expr& load) {
    const std::int64_t elements = nest.extents.numel();
    if (load.kind != Expr::Kind::load || program[load.value].shape.numel() != elements) return false;
    for (int axis = 1; axis < nest.rank(); ++axis) {
      if (load.index.factor_of(axis) * nest.extents[axis] == elements) return true;
    }
    return false;
  });
}

/// Makes the first axis of each nest the kernel's `rows`, which are then so large that they need no window.
FusedKernel with_outermost_rows(const Program& program, FusedKernel kernel, std::int64_t rows) {
  for (KernelNest& part : kernel.nests) {
    if (part.nest.extents[0] > rows) split_axis(part.nest, 0, part.nest.extents[0] / rows);
    part.row_axis = normalize_axes(part.nest, RowAxes{0, 1});
    part.halo = {0, 0};
  }
  for (Local& local : kernel.locals) local = {local.value, program[local.value].shape.numel() / rows, {0, 0}, 0};
  kernel.planes = 1;
  kernel.rows = rows;
  return kernel;
}

/// Returns `kernel` with each choice of rows that it allows.
std::vector<FusedKernel> with_rows(const Program& program, const FusedKernel& kernel) {
  if (kernel.planes > 1) return {with_outermost_rows(program, kernel, kernel.planes), kernel};
  if (kernel.nests[0].row_axis) {
    if (std::ranges::any_of(kernel.locals, [](const Local& local) { return local.slices > 1; })) return {};
    // Rows that run on from one image to the next must divide to find theirs. Whole images need not.
    std::int64_t image_rows = 1;
    for (const auto& [nest, row_axis, halo] : kernel.nests) {
      if (row_axis != 0 || halo != Range{0, 0} || nest.extents[0] != kernel.rows || nest.rank() == kMaxRank) return {};
      image_rows = std::max(image_rows, divisor_along(nest, 0));
    }
    return {with_outermost_rows(program, kernel, kernel.rows / image_rows)};
  }
  const Nest& nest = kernel.nests[0].nest;
  std::vector<FusedKernel> choices;
  for (int axis = 0; axis < nest.rank() && !nest.scatter; ++axis) {
    // The axes before the rows become the planes. Sums go on from plane to plane only if they do from row to row.
    const Axes outer = Axes::all(axis + 1);
    const bool sums_planes = nest.reduced.meets(Axes::all(axis));
    if (nest.is_tiny(axis) || (sums_planes && (nest.reduced.bits & outer.bits) != outer.bits)) continue;
    FusedKernel& choice = choices.emplace_back(kernel);
    choice.planes = nest.extents.product(0, axis);
    choice.rows = nest.extents[axis];
    choice.nests[0].row_axis = normalize_axes(choice.nests[0].nest, RowAxes{axis, axis + 1, axis});
  }
  return choices;
}

}  // namespace

Arrangement arrange(const Program& program, FusedKernel kernel, int lanes) {
  if (kernel.heavy) return {std::move(kernel)};
  Arrangement copied{kernel};
  copied.field_copies = plan_field_copies(program, copied.kernel, lanes);
  const bool is_large = std::ranges::any_of(copied.field_copies, leaves_l1_cache);
  const auto moves_batch = [&](const KernelNest& part) { return moves_a_batch_inside(program, part.nest); };
  if ((!is_large && std::ranges::none_of(kernel.nests, has_short_rows)) ||
      std::ranges::any_of(kernel.nests, moves_batch)) {
    return copied;
  }

  std::vector<Arrangement> choices{std::move(copied), {kernel}};
  for (FusedKernel& choice : with_rows(program, kernel)) {
    // Within whole images, short rows may run on into each other.
    const bool has_whole_images = choice.planes < kernel.planes;
    if (has_whole_images && choice.nests[0].nest.extents.numel() <= kLargestWholeImage * choice.rows)
      choices.push_back({choice});
    if (auto blocks = transpose_blocks(program, choice)) choices.push_back({std::move(choice), {}, std::move(blocks)});
  }
  return std::move(*std::ranges::min_element(
      choices, {}, [&](const Arrangement& choice) { return estimate(program, choice, lanes); }));
}

}  // namespace jute::jit
