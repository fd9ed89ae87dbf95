#pragma once

#include "jit/cpu/schedule.h"

namespace jute::jit {

/// Given the loops of each nest, sets the schedule's grid, blocks and work: tiles that are worth a thread's while, and
/// blocks that stay in cache. `threads` shapes only a scatter's ranges, whose results do not depend on them.
void cut_into_tiles(const Program& program, const Kernel& kernel, int lanes, int threads, Schedule& schedule);

}  // namespace jute::jit
