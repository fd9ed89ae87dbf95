/// What a nest costs with vectors along one axis or another, in the units of Cost.
#pragma once

#include <optional>

#include "jit/ir/nest.h"

namespace jute::jit {

/// Returns the axis along which `load` is contiguous, if it must be transposed to be read along `vector_axis`.
[[nodiscard]] std::optional<int> transposed_along(const Nest& nest, const Dependence& dependence, const Expr& load,
                                                  int vector_axis);

/// Estimates the cost of one vector of a nest's points, with vectors along `axis`. Work that does not vary along
/// `hottest`, the innermost loop, is hoisted out of it, and counts `hoisted` times.
[[nodiscard]] double cost_of_vector(const Nest& nest, const Dependence& dependence, int axis, int lanes, int hottest,
                                    double hoisted);

/// Returns the axis along which vectors cost least, for any sizes of these classes. It is never the axis of the planes.
[[nodiscard]] int choose_vector_axis(const Nest& nest, bool has_planes, int lanes);

}  // namespace jute::jit
