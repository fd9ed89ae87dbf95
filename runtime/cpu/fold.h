#pragma once

#include "jit/plan/plan.h"

namespace jute {

/// Combines the partial results in their order. Floats are added in float64.
void fold_partials(const jit::PartialReduction& fold, const void* partials, void* result);

}  // namespace jute
