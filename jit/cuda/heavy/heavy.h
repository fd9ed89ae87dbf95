/// Schedules for the heavy kinds of node on CUDA.
#pragma once

#include "jit/cuda/target.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/heavy_node.h"

namespace jute::jit {

/// Returns the generated Calls that compute `node`, and the LibraryCall that may replace them. The sources depend on
/// dtypes, ranks, layouts and an attention head's width, but on no other size. No sum's order depends on the device,
/// except that not all have tensor cores for attention.
[[nodiscard]] Step schedule_heavy_on_cuda(const HeavyNode& node, const CudaTarget& target, bool use_tensorcore);

/// Lets the library run a matmul's epilogue too, if that is only a bias, a ReLU or both. It adds a LibraryCall that
/// replaces the matmul and the epilogue, and is tried before the plain one.
///
/// `step` must end with the Calls of `kernel`'s epilogue, and nothing else may read the heavy node's result.
void offer_epilogue_to_library(Step& step, const Program& program, const FusedKernel& kernel);

}  // namespace jute::jit
