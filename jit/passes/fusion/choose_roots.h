/// Which values get a stage of their own. Such a value is a root; every other value is inlined into its readers.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "jit/ir/program.h"
#include "jit/passes/fusion/layout.h"

namespace jute::jit {

/// Why a value is computed by a stage of its own, and not again wherever it is read. `explain` words each reason.
enum class Reason : std::uint8_t {
  inlined,  ///< The value is no root.
  buffer,
  kept,
  reduction,
  scatter,
  heavy,
  heavy_operand,
  opaque,
  opaque_operand,
  scatter_base,
  read_before_scatter,
  shared,
  reread,
  running_sum,
  too_long,
  too_deep,  ///< It ends a piece of a chain of gathers. Each piece is a kernel, so equal ones compile once.
  no_fuse,
};

/// Returns the words that complete "it is stored because ...".
std::string_view explain(Reason reason);

/// Where a heavy node finds an operand: in the memory of `base`, at `address`, which is an Index over the operand's
/// coordinates. So a transpose, slice or broadcast of `base` is read in place.
struct StridedOperand {
  ValueId base;
  Index address;
};

struct Roots {
  /// By value.
  std::vector<Reason> reasons;
  /// For each heavy value, its operands in order.
  std::unordered_map<ValueId, std::vector<StridedOperand>> heavy_operands;

  bool has(ValueId value) const { return reasons[value] != Reason::inlined; }
};

/// Cuts the Program into stages, weighing work repeated against a store and a load. A cut is cheap: stages are grouped
/// into kernels afterwards, and a value that stays inside one never reaches memory. Every stage's size is bounded,
/// which also bounds the recursion that lowers it.
///
/// A value that is marked in `recomputed` does not become a root merely to save work. Without `fuse`, every value that
/// is read and is no scalar becomes one.
[[nodiscard]] Roots choose_roots(const Program& program, const Layouts& layouts, bool fuse,
                                 const std::vector<bool>& recomputed);

/// Marks the expanded values: those with more axes than every value that they are made from, such as the differences
/// between all pairs of points. One that is broadcast along an outer axis does not count, unless it is huge.
[[nodiscard]] std::vector<bool> find_expanded(const Program& program);

/// Whether `value` is a reduce that needs loops of its own.
bool is_reduction(const Program& program, const Value& value);

}  // namespace jute::jit
