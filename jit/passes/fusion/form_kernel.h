#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "jit/ir/nest.h"
#include "jit/passes/fusion/group_stages.h"

namespace jute::jit {

struct KernelNest {
  Nest nest;
  /// The axis that runs over the kernel's block of rows. A kernel of one nest has none, and may be cut in any way.
  std::optional<int> row_axis = std::nullopt;
  Range halo = {0, 0};
};

/// A value that never leaves the kernel. Only the rows of the current block exist, in the thread's scratch.
struct Local {
  ValueId value;
  /// In each slice.
  std::int64_t row_elements;
  Range halo;
  std::int64_t rows_carried;
  /// The pieces that a row has in a plane. A channel of a batch of images has one in each image.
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
  /// If there is one, the nest is its epilogue, over rows and columns.
  std::optional<ValueId> heavy;
  /// For each block of rows, one after the other.
  std::vector<KernelNest> nests;
  /// With more than one plane, the first axis of each nest runs over them, and `rows` are those of each.
  std::int64_t planes = 1, rows = 1;
  std::vector<Local> locals;

  /// The values in memory.
  std::vector<ValueId> reads, writes;
  /// Pairs of a value written and one whose memory it could take, since each element is read before its place is
  /// written.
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

/// Stages with the same loops share a nest, and pass values in registers. Between nests they pass them in scratch.
[[nodiscard]] FusedKernel form_kernel(const Context& context, const Group& group);

}  // namespace jute::jit
