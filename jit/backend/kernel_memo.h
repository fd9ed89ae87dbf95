#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"
#include "jit/target.h"

namespace jute::jit {

/// Remembers what either emit_kernel gave. Writing source is most of planning, and the same kernels recur: in every
/// layer of a network, and in the Programs of a growing sequence, none of which is equal to the last. It changes no
/// result.
class KernelMemo {
 public:
  [[nodiscard]] Step emit(const Program& program, const Kernel& kernel, const Target& target, int threads);

 private:
  /// Values and arguments are numbered in the order in which the kernel first mentions them.
  std::map<std::vector<std::int64_t>, Step> steps_;
};

}  // namespace jute::jit
