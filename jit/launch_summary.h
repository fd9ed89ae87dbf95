/// What each launch of a Plan does, in the terms of a profile or a drawing.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// The ids are those of the recorded Program, before it was simplified.
struct LaunchSummary {
  /// The launch's operations, such as "matmul, add, maximum".
  std::string name;
  std::vector<ValueId> reads, writes;
  /// The value whose source line the launch is charged to: its heavy value, or else its last.
  ValueId main_value = 0;
  /// Each value counts once, and a gather or scatter counts no more elements than it touches.
  std::int64_t bytes_read = 0, bytes_written = 0;
  /// Floating-point operations. A multiply-add counts as two, and any other function as one.
  double operations = 0;
};

/// Summarizes the launch that computes `writes` from `reads`, which are values of the simplified Program.
LaunchSummary summarize_launch(const Simplified& simplified, std::span<const ValueId> reads,
                               std::span<const ValueId> writes);

/// Summarizes the opaque node `id` of the recorded Program, which is then the `main_value`.
LaunchSummary summarize_opaque(const Program& program, ValueId id);

}  // namespace jute::jit
