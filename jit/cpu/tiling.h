/// Cuts a CPU kernel's work into tiles for threads, and into blocks for the cache.
#pragma once

#include "jit/cpu/schedule.h"

namespace jute::jit {

/// Sets the schedule's grid, blocks and work, given the loops of each nest. Tiles are large enough to be worth a
/// thread, and blocks small enough to stay in cache. `threads` shapes only what does not affect results: a scatter's
/// ranges of its target, and a stencil's strips.
void cut_into_tiles(const Program& program, const Arrangement& arrangement, int lanes, int threads, Schedule& schedule);

}  // namespace jute::jit
