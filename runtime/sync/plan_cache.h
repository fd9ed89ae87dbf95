/// Recurring Programs replay their Plans. Everything here needs the graph's lock.
#pragma once

#include <memory>
#include <variant>

#include "jit/planner.h"
#include "runtime/cpu/executable.h"
#include "runtime/cuda/executable.h"
#include "runtime/sync/snapshot.h"

namespace jute {

using LoadedPlan = std::variant<Executable, cuda::Executable>;

/// What this machine and the flags ask of the planner.
jit::PlanOptions plan_options_for(Place place);

/// Plans and compiles, unless an equal Program ran lately.
std::shared_ptr<LoadedPlan> plan_for(const Capture& capture, Place place);

void forget_plans();

}  // namespace jute
