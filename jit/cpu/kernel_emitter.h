#pragma once

#include "jit/cpu/target.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// Schedules a fused kernel and writes its source: a Step with one Call, after those that copy its Records, and a
/// PartialReduction for each reduction that its grid splits. Values are still named as in the Program, and the
/// workspace starts at 0.
///
/// For a heavy kernel the Call is the epilogue, and has no grid.
[[nodiscard]] Step emit_kernel(const Program& program, const FusedKernel& kernel, const CpuTarget& target, int threads);

}  // namespace jute::jit
