/// Chooses how a kernel's values lie while it runs, so that its vectors are full.
#pragma once

#include <optional>
#include <vector>

#include "jit/cpu/field_copy.h"
#include "jit/cpu/transposed_blocks.h"

namespace jute::jit {

/// A kernel whose accesses are redirected to the copies that it needs.
struct Arrangement {
  FusedKernel kernel;
  std::vector<FieldCopy> field_copies = {};
  /// Set if each lane holds a row of its own.
  std::optional<TransposedBlocks> blocks = std::nullopt;
};

/// Returns the cheapest of `kernel` as it is, with field copies, and with transposed blocks. The exact sizes matter
/// only where a row is short (kLongExtent) or a field copy is large, and never that of the outermost axis.
[[nodiscard]] Arrangement arrange(const Program& program, FusedKernel kernel, int lanes);

}  // namespace jute::jit
