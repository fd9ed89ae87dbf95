/// What a user may tell the planner. No hint changes a value.
#pragma once

#include "runtime/graph/var.h"

namespace jute {

/// Makes the first sync that reaches the value store it, so that no reader computes it again.
void stop_fuse(const Var& var);
bool is_stop_fuse(const Var& var);

}  // namespace jute
