#include "jit/cuda/target.h"

#include <charconv>

namespace jute::jit {

std::string name_of(const CudaTarget& target) { return "sm_" + std::to_string(target.sm); }

std::optional<CudaTarget> cuda_target_named(std::string_view name) {
  if (!name.starts_with("sm_")) return std::nullopt;
  CudaTarget target{};
  std::from_chars(name.data() + 3, name.data() + name.size(), target.sm);
  return target.sm >= kLeastSm && name_of(target) == name ? std::optional(target) : std::nullopt;
}

}  // namespace jute::jit
