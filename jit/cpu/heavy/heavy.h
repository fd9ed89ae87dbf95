/// CPU schedules for the heavy kinds of node. Their kernels are templates that are compiled once for all sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/cpu/target.h"
#include "jit/plan/heavy_node.h"

namespace jute::jit {

struct HeavySchedule {
  /// Each Call ends before the next starts.
  std::vector<Call> calls;
  std::int64_t workspace_bytes = 0;
  std::optional<Packing> packing = std::nullopt;
};

/// Returns the Calls that compute `node`.
///
/// `threads` may shape the grids, but neither the sources nor the order of any sum. No source depends on a batch size
/// or a length. A convolution's method, and so its source, does depend on its weights' shape, and on whether its images
/// are tiny compared with the window.
[[nodiscard]] HeavySchedule schedule_heavy(const HeavyNode& node, const CpuTarget& target, int threads);

}  // namespace jute::jit
