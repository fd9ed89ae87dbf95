/// The CPU's code generator, from a fused kernel to C++ source and its arguments.
#pragma once

#include "jit/cpu/target.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// Schedules a fused kernel and writes its source. The Step has one Call, after any that make its field copies, and a
/// PartialReduction for each reduction that the grid splits. Values still have their ids from the Program, and the
/// workspace starts at 0.
///
/// For a heavy kernel the Call is the epilogue, and has no grid.
[[nodiscard]] Step emit_kernel(const Program& program, const FusedKernel& kernel, const CpuTarget& target, int threads);

}  // namespace jute::jit
