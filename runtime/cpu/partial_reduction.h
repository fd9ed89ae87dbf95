/// The last step of a reduction that was split over tiles.
#pragma once

#include "jit/plan/plan.h"

namespace jute {

/// Combines the partial results in their order. Floats are added in float64.
void combine_partials(const jit::PartialReduction& reduction, const void* partials, void* result);

}  // namespace jute
