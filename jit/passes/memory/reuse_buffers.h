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
  /// As FusedKernel::overwrites.
  std::vector<std::pair<ValueId, ValueId>> overwrites;
  std::int64_t workspace_bytes = 0;
  /// An earlier launch whose workspace this one takes over, with its content.
  std::optional<int> workspace_from = std::nullopt;
};

/// Where a value lies: in the memory of a buffer or a kept value, or else in the arena.
struct Location {
  std::optional<ValueId> owner = std::nullopt;
  std::int64_t offset = 0;
};

struct MemoryLayout {
  /// By value.
  std::vector<Location> locations;
  /// By value: the first of a line of values that overwrite each other.
  std::vector<ValueId> alias_roots;
  /// By launch.
  std::vector<std::int64_t> workspace_offsets;
  std::int64_t arena_bytes = 0;
};

/// Places every stored value. Reused memory is warm and takes no page faults.
///
/// A value takes over the memory of one that dies in the same launch wherever the launch allows it, even a buffer's if
/// that is not kept: so an update costs what it writes. Other intermediates share an arena by their lifetimes. Kept
/// values outlive the Plan, so they are never in the arena.
[[nodiscard]] MemoryLayout reuse_buffers(const Program& program, std::span<const Traffic> launches,
                                         const Policy& policy);

inline std::int64_t bytes_of(const Value& value) { return value.shape.numel() * size_of(value.dtype); }

/// The next multiple of a cache line.
inline std::int64_t aligned(std::int64_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace jute::jit
