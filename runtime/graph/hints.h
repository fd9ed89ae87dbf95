/// What a user may tell the planner. No hint changes a value.
#pragma once

#include "runtime/graph/var.h"

namespace jute {

/// Has the value stored when a sync reaches it, so that no reader computes it again.
void stop_fuse(const Var& var);
bool is_stop_fuse(const Var& var);

}  // namespace jute
