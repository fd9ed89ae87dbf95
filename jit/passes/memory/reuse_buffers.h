/// Where each stored value lies: over a value that has died, or in the arena.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "jit/ir/program.h"
#include "jit/passes/fusion/policy.h"

namespace jute::jit {

/// What one launch does to memory. A value that two of its kernels read is listed twice.
struct Traffic {
  std::vector<ValueId> reads, writes;
  /// The FusedKernel::overwrites of its kernels.
  std::vector<std::pair<ValueId, ValueId>> overwrites;
  std::int64_t workspace_bytes = 0;
  /// An earlier launch whose workspace this one takes over, with its content.
  std::optional<int> workspace_from = std::nullopt;
};

/// Where a value lies: in the memory of `owner`, which is a buffer or a kept value, or else at `offset` in the arena.
struct Location {
  std::optional<ValueId> owner = std::nullopt;
  std::int64_t offset = 0;
};

struct MemoryLayout {
  /// By value.
  std::vector<Location> locations;
  /// By value: the first in a chain of values that each overwrite the one before. A value in no chain is its own root.
  std::vector<ValueId> alias_roots;
  /// By launch.
  std::vector<std::int64_t> workspace_offsets;
  std::int64_t arena_bytes = 0;
};

/// Gives every stored value its Location. Reused memory is warm and takes no page faults.
///
/// Where its launch allows, a value overwrites an operand that dies in that launch, even a buffer that is not kept. So
/// an update costs only what it writes. Other intermediates share one arena by their lifetimes. Kept values outlive the
/// Plan, so they are never in the arena.
[[nodiscard]] MemoryLayout reuse_buffers(const Program& program, std::span<const Traffic> launches,
                                         const Policy& policy);

}  // namespace jute::jit
