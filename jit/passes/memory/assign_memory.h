/// The last pass: from Steps that name values to a Plan that names memory.
#pragma once

#include <span>
#include <vector>

#include "jit/passes/fusion/policy.h"
#include "jit/passes/memory/reuse_buffers.h"
#include "jit/passes/rewrite/simplify.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// Gives each intermediate and each workspace its offset in the arena, as reuse_buffers decides, and rewrites the
/// arguments of `steps` to match. Inputs and results get back their ids from the recorded Program.
///
/// `traffic` has an element for each Step. An overwrite is removed from it if Ctrl-C could then lose an input.
[[nodiscard]] Plan assign_memory(const Simplified& simplified, std::vector<Step> steps, std::span<Traffic> traffic,
                                 const Policy& policy);

}  // namespace jute::jit
