/// The GPU architectures that CUDA kernels are compiled for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jute::jit {

/// What CUDA kernels are generated and compiled for. Nothing else of a device shapes a Plan, so a machine with no GPU
/// can fill a cache.
struct CudaTarget {
  /// Ten times the compute capability: 90 for an H100.
  int sm;

  bool operator==(const CudaTarget&) const = default;
};

/// The oldest architecture that kernels are written for.
inline constexpr int kLeastSm = 70;

/// "sm_90" and so on.
std::string name_of(const CudaTarget& target);
std::optional<CudaTarget> cuda_target_named(std::string_view name);

}  // namespace jute::jit
