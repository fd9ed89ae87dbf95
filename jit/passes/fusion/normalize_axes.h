/// Splits and merges a nest's axes, so that equal work gives equal kernels.
#pragma once

#include <cstdint>
#include <optional>

#include "jit/ir/nest.h"
#include "jit/passes/fusion/rows.h"

namespace jute::jit {

/// Gives `nest` the axes that suit its accesses. An axis that an index divides is split, and neighbouring axes that are
/// contiguous in every access are merged. So `a + b` is the same single loop, and the same kernel, at every rank.
///
/// The axes of `rows` become exactly one axis, which is returned. The axes of its planes become the first axis.
std::optional<int> normalize_axes(Nest& nest, std::optional<RowAxes> rows);

/// Returns a size at which splitting `axis` would remove a division from one of the nest's indices, or 1.
std::int64_t divisor_along(const Nest& nest, int axis);

/// Makes two axes of `axis`, of which the second has `extent`.
void split_axis(Nest& nest, int axis, std::int64_t extent);

}  // namespace jute::jit
