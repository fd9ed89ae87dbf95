/// Recurring Programs replay their Plans. Everything here needs the graph's lock.
#pragma once

#include <memory>

#include "jit/planner.h"
#include "runtime/capture.h"
#include "runtime/cpu/executable.h"

namespace jute {

/// What this machine and the flags ask of the planner.
jit::PlanOptions current_plan_options();

/// Plans and compiles, unless an equal Program ran lately.
std::shared_ptr<const Executable> executable_for(const Capture& capture);

void forget_plans();

}  // namespace jute
