#pragma once

#include "jit/cuda/target.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit::cuda {

/// The launches of a fused kernel, or of a heavy node's epilogue, which is ordinary elementwise work here. The Step is
/// `in_sequence` unless its one Call can go to share_launches.
[[nodiscard]] Step emit_kernel(const Program& program, const FusedKernel& kernel, const CudaTarget& target);

}  // namespace jute::jit::cuda
