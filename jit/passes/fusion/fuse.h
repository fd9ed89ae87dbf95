/// From a simplified Program to fused kernels. All targets share these passes.
#pragma once

#include <vector>

#include "jit/ir/program.h"
#include "jit/passes/fusion/choose_roots.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/passes/fusion/policy.h"

namespace jute::jit {

struct Fusion {
  Roots roots;
  /// In an order in which they can run.
  std::vector<FusedKernel> kernels;
};

/// Chooses each value's layout, cuts `program` into stages, and groups the stages into kernels.
[[nodiscard]] Fusion fuse(const Program& program, const Policy& policy);

}  // namespace jute::jit
