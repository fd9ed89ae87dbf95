#include "jit/cpu/arrangement.h"

#include <algorithm>
#include <utility>

#include "jit/cpu/arrangement_cost.h"
#include "jit/passes/fusion/normalize_axes.h"

namespace jute::jit {
namespace {

/// The most elements of an image that a kernel takes through one nest after another, with no window.
constexpr std::int64_t kLargestWholeImage = 1 << 13;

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
    if (has_whole_images && choice.nests[0].nest.extents.numel() <= kLargestWholeImage * choice.rows) {
      choices.push_back({choice});
    }
    if (auto blocks = transpose_blocks(program, choice)) choices.push_back({std::move(choice), {}, std::move(blocks)});
  }
  return std::move(*std::ranges::min_element(
      choices, {}, [&](const Arrangement& choice) { return estimate_cost(program, choice, lanes); }));
}

}  // namespace jute::jit
