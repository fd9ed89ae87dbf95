/// Cuts a Program at its opaque nodes.
#pragma once

#include <vector>

#include "jit/passes/fusion/policy.h"
#include "jit/passes/rewrite/simplify.h"
#include "jit/plan/wave.h"

namespace jute::jit {

/// Returns the waves of `recorded`, of which `simplified` is the simplified form. It takes time linear in the Program.
///
/// Each opaque node runs as early as it can, so that the work between two of them stays together. What passes from one
/// wave to a later one are the roots of choose_roots, in the layouts of Layouts, just as between two kernels. Any other
/// value is computed by the wave that reads it, unless that would keep too many of its sources in memory until then.
[[nodiscard]] std::vector<Wave> cut_into_waves(const Program& recorded, const Simplified& simplified,
                                               const Policy& policy);

}  // namespace jute::jit
