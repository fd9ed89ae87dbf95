#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "jit/ir/program.h"
#include "jit/passes/fusion/layout.h"

namespace jute::jit {

/// Why a value is computed by a stage of its own, and not again wherever it is read.
enum class Reason : std::uint8_t {
  inlined,
  buffer,
  kept,
  reduction,
  scatter,
  heavy,
  heavy_operand,
  scatter_base,
  read_before_scatter,
  shared,
  reread,
  running_sum,
  too_long,
  no_fuse,
};

/// Completes "it is stored because ...".
std::string_view explain(Reason reason);

/// An operand of a heavy node, as `address` (over the operand's coordinates) in the memory of `base`.
struct StridedOperand {
  ValueId base;
  Index address;
};

struct Roots {
  std::vector<Reason> reasons;
  std::unordered_map<ValueId, std::vector<StridedOperand>> heavy_operands;

  bool has(ValueId value) const { return reasons[value] != Reason::inlined; }
};

/// Cuts the Program into stages, weighing work repeated against a store and a load. A cut is cheap: stages are grouped
/// into kernels afterwards, and a value that stays inside one never reaches memory. Every stage's size is bounded,
/// which also bounds the recursion that lowers it.
///
/// The values in `recomputed` are not cut merely to save work.
[[nodiscard]] Roots choose_roots(const Program& program, const Layouts& layouts, bool fuse,
                                 const std::vector<bool>& recomputed);

/// The values with more axes than all that they are made from, such as the differences between all pairs of points.
[[nodiscard]] std::vector<bool> find_expanded(const Program& program);

/// Whether `value` is a reduce that needs loops of its own.
bool is_reduction(const Program& program, const Value& value);

}  // namespace jute::jit
