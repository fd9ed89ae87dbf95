/// Which kernels share a launch.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "jit/backend/backend.h"
#include "jit/passes/fusion/fuse.h"
#include "jit/passes/memory/repeated_products.h"
#include "jit/passes/memory/reuse_buffers.h"

namespace jute::jit {

/// The Steps of a Plan before their values have memory. Each vector has an element for each launch.
struct Launches {
  std::vector<Step> steps;
  std::vector<Traffic> traffic;
  /// The positions in Fusion::kernels of the kernels that each launch runs.
  std::vector<std::vector<std::size_t>> kernels;
};

/// Merges independent kernels that have the same source, such as an optimizer's updates, into one launch. `steps` and
/// `repeats` have an element for each kernel of `fusion`.
[[nodiscard]] Launches group_launches(const Program& program, const Fusion& fusion, std::span<const Repeat> repeats,
                                      std::vector<Step> steps, const Backend& backend, const Policy& policy);

}  // namespace jute::jit
