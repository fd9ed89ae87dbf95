#pragma once

#include <cstddef>
#include <vector>

#include "jit/passes/fusion/fuse.h"
#include "jit/plan/heavy_node.h"

namespace jute::jit {

struct Repeat {
  Repetition repetition = Repetition::none;
  /// The place in Fusion::kernels of the first of the repetitions.
  std::size_t first_kernel = 0;
};

/// For each kernel, whether it is a matmul that others repeat with other left operands. Such matmuls have equal shapes
/// and strides throughout, and so equal schedules, and the first may pack the weights for all. On a GPU
/// none counts as repeated.
[[nodiscard]] std::vector<Repeat> repeated_products(const Program& program, const Fusion& fusion, const Policy& policy);

}  // namespace jute::jit
