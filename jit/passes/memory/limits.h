/// The largest kernels that the planner accepts.
#pragma once

#include "jit/passes/fusion/fuse.h"

namespace jute::jit {

/// Refuses kernels that no machine could run. Throws MemoryError if they store too much, and ValueError if they would
/// take too long. A value may be far larger, as long as nothing stores or visits all of it.
///
/// The limits leave ten bits of room, so schedules can compute sizes and costs in 64 bits with no checks of their own.
void check_limits(const Program& program, const Fusion& fusion);

}  // namespace jute::jit
