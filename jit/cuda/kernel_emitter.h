/// CUDA's code generator, from a fused kernel to its source and launches.
#pragma once

#include "jit/cuda/target.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit::cuda {

/// Returns the launches of a fused kernel, or of a heavy node's epilogue, which on CUDA is an ordinary elementwise
/// kernel. The Step is `in_sequence` unless its one Call may be passed to share_launches.
[[nodiscard]] Step emit_kernel(const Program& program, const FusedKernel& kernel, const CudaTarget& target);

}  // namespace jute::jit::cuda
