#pragma once

#include <string>
#include <variant>

#include "jit/cpu/target.h"
#include "jit/cuda/target.h"

namespace jute::jit {

using Target = std::variant<CpuTarget, CudaTarget>;

inline bool is_cuda(const Target& target) { return std::holds_alternative<CudaTarget>(target); }

/// "x86-64-v3", "sm_90" and so on.
inline std::string name_of(const Target& target) {
  return is_cuda(target) ? name_of(std::get<CudaTarget>(target))
                         : std::string(name_of(std::get<CpuTarget>(target).isa));
}

}  // namespace jute::jit
