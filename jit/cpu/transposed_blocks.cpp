#include "jit/cpu/transposed_blocks.h"

#include <algorithm>
#include <bit>
#include <map>

namespace jute::jit {
namespace {

/// The elements of all values in a block. Few let the transposes' waits for memory overlap with the work between them.
/// The most fill half of the L2 cache.
constexpr std::int64_t kBestBlockElements = 3 << 10, kMostBlockElements = 1 << 17;
/// The rows of a block: a vector, those of an unrolled loop, and the most.
constexpr std::int64_t kFewestRows = 16, kUnrolledRows = 64, kMostRows = 128;
/// The most points in a nest's row. A batch of a few such rows leaves lanes and threads idle, but is soon done.
constexpr std::int64_t kMostRowPoints = 1 << 16;

/// Where a kernel touches one value.
struct Accesses {
  /// Each as narrow as its guard makes it.
  std::vector<Index> addresses;
  /// How many elements of each row the kernel writes, or 0.
  std::int64_t fields_written = 0;
};

std::map<ValueId, Accesses> accesses_of(const FusedKernel& kernel, int row_axis) {
  const auto is_outer = [&](const Atom& atom) { return atom.kind == Atom::Kind::coordinate && atom.id <= row_axis; };
  std::map<ValueId, Accesses> found;
  for (const KernelNest& part : kernel.nests) {
    const Nest& nest = part.nest;
    for (const Expr& expr : nest.exprs) {
      if (expr.kind == Expr::Kind::load) found[expr.value].addresses.push_back(guarded_index(nest, expr, is_outer));
    }
    for (const Store& store : nest.stores) {
      found[store.value].addresses.push_back(store.index);
      std::int64_t& fields = found[store.value].fields_written = 1;
      for (int axis = row_axis + 1; axis < nest.rank(); ++axis) {
        if (store.index.mentions(axis)) fields *= nest.extents[axis];
      }
    }
  }
  return found;
}

/// Returns the terms that all `addresses` have, and that are the same throughout a plane.
Index common_corner(const std::vector<Index>& addresses, int row_axis) {
  const auto varies_in_plane = [&](const Atom& atom) {
    return atom.kind == Atom::Kind::data || (atom.kind == Atom::Kind::coordinate && atom.id >= row_axis);
  };
  Index corner;
  for (const Term& term : addresses.front().terms()) {
    const auto has_it = [&](const Index& address) { return std::ranges::count(address.terms(), term) > 0; };
    if (!Index(term.atom).mentions(varies_in_plane) && std::ranges::all_of(addresses, has_it)) {
      corner += Index(term.atom) * term.factor;
    }
  }
  return corner;
}

std::int64_t rows_in_block(const FusedKernel& kernel, std::int64_t fields) {
  // Where each field is used many times, memory matters less than the latency that unrolling hides.
  const bool reuses = std::ranges::any_of(kernel.nests, [&](const KernelNest& part) {
    return part.nest.extents.numel() > 2 * fields * kernel.rows * kernel.planes;
  });
  if (reuses && kUnrolledRows * fields <= kMostBlockElements) return kUnrolledRows;
  const auto best = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(kBestBlockElements / fields)));
  return std::clamp(best, kUnrolledRows / 2 * fields <= kMostBlockElements / 8 ? kUnrolledRows / 2 : kFewestRows,
                    kMostRows);
}

}  // namespace

std::int64_t TransposedBlocks::fields() const {
  std::int64_t sum = 0;
  for (const TransposedBlock& block : values) sum += block.fields;
  return sum;
}

std::optional<TransposedBlocks> transpose_blocks(const Program& program, FusedKernel& kernel) {
  const int row_axis = kernel.planes > 1 ? 1 : 0;
  const auto suits = [&](const KernelNest& part) {
    return part.row_axis == row_axis && part.halo == Range{0, 0} && part.nest.extents[row_axis] == kernel.rows &&
           part.nest.extents.product(row_axis + 1, part.nest.rank()) <= kMostRowPoints;
  };
  if (kernel.rows == 1 || !std::ranges::all_of(kernel.nests, suits)) return std::nullopt;

  const Index row = Index::coordinate(row_axis, kernel.rows);
  TransposedBlocks blocks{};
  for (const auto& [value, accesses] : accesses_of(kernel, row_axis)) {
    const std::int64_t stride = accesses.addresses.front().factor_of(row_axis);
    if (stride <= kTinyExtent) continue;  // Shuffles take such records apart in registers.
    const Index corner = common_corner(accesses.addresses, row_axis);
    std::optional<Range> window;
    for (const Index& address : accesses.addresses) {
      // The whole window is copied, so all of it must lie in the value's memory.
      if (address.factor_of(row_axis) != stride || !address.range().within(program[value].shape.numel())) {
        return std::nullopt;
      }
      const Range own = (address - corner - row * stride).range();
      window = hull(window.value_or(own), own);
    }
    const std::int64_t fields = window->high - window->low + 1;
    const bool is_stored = accesses.fields_written > 0;
    if (is_stored && fields != accesses.fields_written) return std::nullopt;

    const bool is_local = std::erase_if(kernel.locals, [&](const Local& local) { return local.value == value; }) > 0;
    blocks.values.push_back({value, corner + window->low, stride, fields, !is_stored, is_stored && !is_local});
    if (blocks.fields() > kMostBlockElements / kFewestRows) return std::nullopt;
  }
  blocks.rows = rows_in_block(kernel, std::max<std::int64_t>(blocks.fields(), 1));
  for (const TransposedBlock& block : blocks.values) {
    each_address(kernel, block.value, [&](Index& address) {
      address = row + (address - block.corner - row * block.stride) * blocks.pitch();
    });
  }
  return blocks;
}

}  // namespace jute::jit
