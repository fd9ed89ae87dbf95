/// Remembers what the planner made of recent Programs, so that a loop's steps replay it. Everything here needs the
/// graph's lock.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/plan/wave.h"
#include "runtime/device/device.h"
#include "runtime/sync/snapshot.h"

namespace jute {

/// Returns the loaded Plan of a snapshot with no opaque node. It plans and compiles only on a miss, and for that it may
/// release the lock (GraphLock::is_outermost).
std::shared_ptr<Executable> executable_for(const Snapshot& snapshot, Device& device);
/// The same for a Program that lasts, and that `serial` stands for in the cache.
std::shared_ptr<Executable> executable_for(const Program& program, std::int64_t serial, Device& device,
                                           const jit::PlanOptions& options);

/// Returns the waves of a snapshot. One with no opaque node has a single wave.
std::shared_ptr<const std::vector<jit::Wave>> waves_for(const Snapshot& snapshot, const Device& device);

/// Returns a key that two snapshots share only if they get the same Plan. `options` are those of `device`.
std::vector<std::int64_t> plan_key(const Snapshot& snapshot, const Device& device, const jit::PlanOptions& options);

void forget_plans();

}  // namespace jute
