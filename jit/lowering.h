/// Everything that the planner's passes make of a Program.
#pragma once

#include <cstddef>
#include <vector>

#include "jit/passes/fusion/fuse.h"
#include "jit/passes/memory/reuse_buffers.h"
#include "jit/passes/rewrite/simplify.h"
#include "jit/plan/plan.h"
#include "jit/plan/wave.h"

namespace jute::jit {

/// A Plan, and the decisions behind it. The runtime needs only the Plan; jt.explain and the profiler read the rest.
struct Lowering {
  /// The values of `fusion` and `traffic` are values of this Program. Those of `plan` are the recorded Program's.
  Simplified simplified;
  Fusion fusion;
  /// For each Step of the Plan, what it reads and writes.
  std::vector<Traffic> traffic;
  /// For each Step of the Plan, the positions in Fusion::kernels of the kernels that it runs.
  std::vector<std::vector<std::size_t>> kernels;
  Plan plan;
  /// For a Program with opaque nodes this is all that is filled in, since each wave is then lowered on its own.
  std::vector<Wave> waves;
};

}  // namespace jute::jit
