/// Schedules for the heavy kinds of node on CUDA.
#pragma once

#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/heavy_node.h"

namespace jute::jit {

/// Generated Calls that compute `node`, and the LibraryCall that may stand for them. The sources depend on dtypes,
/// ranks, layouts and an attention head's width, but on no other size. No sum's order depends on the device.
[[nodiscard]] Step schedule_heavy_on_cuda(const HeavyNode& node, bool use_tensorcore);

/// `step` ends with the Calls of the epilogue of `kernel`, whose heavy result nothing else reads. If that is a matmul's
/// bias or ReLU and no more, this adds a LibraryCall that stands for it too, ahead of the plain one.
void offer_epilogue_to_library(Step& step, const Program& program, const FusedKernel& kernel);

}  // namespace jute::jit
