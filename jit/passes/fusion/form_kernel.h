/// From a group of stages to a fused kernel: its nests, and where each of its values lives.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "jit/ir/nest.h"
#include "jit/passes/fusion/group_stages.h"

namespace jute::jit {

/// A nest as part of a kernel.
struct KernelNest {
  Nest nest;
  /// The axis that runs over the kernel's block of rows. A kernel of one nest has none, and may be cut in any way.
  std::optional<int> row_axis = std::nullopt;
  /// The rows that the nest computes beyond each end of the block.
  Range halo = {0, 0};
};

/// A value that never leaves the kernel. Only the rows of the current block exist, in the thread's scratch.
struct Local {
  ValueId value;
  /// The elements of a row in each slice.
  std::int64_t row_elements;
  /// As Member::halo and Member::rows_carried in group_stages.h.
  Range halo;
  std::int64_t rows_carried;
  /// How many separate pieces of memory make up a row of a plane. A channel of a batch of images has one in each image.
  std::int64_t slices = 1;
};

/// A root that a kernel computes, as jt.explain shows it.
struct KernelRoot {
  ValueId value;
  /// Why a reader of the value is in another kernel, if one is.
  std::string_view boundary;
};

/// What a fused kernel does, for any target.
struct FusedKernel {
  /// The kernel's heavy node, if it has one. It then has at most one nest: the epilogue, over rows and columns.
  std::optional<ValueId> heavy;
  /// The nests run one after the other on each block of rows.
  std::vector<KernelNest> nests;
  /// With more than one plane, the first axis of each nest runs over the planes, and `rows` counts the rows of one.
  std::int64_t planes = 1, rows = 1;
  std::vector<Local> locals;

  /// The values that the kernel reads from memory, and writes to memory.
  std::vector<ValueId> reads, writes;
  /// Pairs (written, old) in which `written` may take the memory of `old`, since the kernel reads each element of `old`
  /// before it writes that address.
  std::vector<std::pair<ValueId, ValueId>> overwrites;

  /// Whether anything besides the epilogue reads the heavy node's result.
  bool heavy_escapes = false;
  std::vector<KernelRoot> roots;
};

/// Calls `visit` with each address at which `kernel` reads or writes `value`.
template <class Self, class Visit>
void each_address(Self& kernel, ValueId value, Visit visit) {
  for (auto& part : kernel.nests) {
    for (auto& expr : part.nest.exprs) {
      if (expr.kind == Expr::Kind::load && expr.value == value) visit(expr.index);
    }
    for (auto& store : part.nest.stores) {
      if (store.value == value) visit(store.index);
    }
  }
}

/// Builds the kernel for `group`. Stages with the same loops share a nest, and pass values in registers. Between nests,
/// values pass through scratch.
[[nodiscard]] FusedKernel form_kernel(const Context& context, const Group& group);

}  // namespace jute::jit
