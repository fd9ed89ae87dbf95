/// Finds matmuls that can share their packed weights, such as the steps of a recurrence.
#pragma once

#include <cstddef>
#include <vector>

#include "jit/passes/fusion/fuse.h"
#include "jit/plan/heavy_node.h"

namespace jute::jit {

struct Repeat {
  Repetition repetition = Repetition::none;
  /// The position in Fusion::kernels of the first of the repetitions.
  std::size_t first_kernel = 0;
};

/// Returns, for each kernel, whether it is a matmul that others repeat with other left operands. Such matmuls have
/// equal shapes and strides throughout, and so equal schedules, and the first may pack the weights for all of them. No
/// matmul counts as repeated without Policy::shares_packed_weights.
[[nodiscard]] std::vector<Repeat> repeated_products(const Program& program, const Fusion& fusion, const Policy& policy);

}  // namespace jute::jit
