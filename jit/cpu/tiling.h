/// Cuts a CPU kernel's work into tiles for threads, and into blocks for the cache.
#pragma once

#include "jit/cpu/schedule.h"
#include "jit/ir/sizes.h"

namespace jute::jit {

/// Returns the distance between rows of `elements` in the scratch. It is an odd number of float32 cache lines, which
/// spreads the rows over the cache's sets.
inline std::int64_t pitch_for(std::int64_t elements) { return 16 * (ceil_div(elements, 16) | 1); }

/// Sets the schedule's grid, blocks and work, given the loops of each nest. Tiles are large enough to be worth a
/// thread, and blocks small enough to stay in cache. `threads` shapes only a scatter's ranges of its target, which do
/// not affect its result.
void cut_into_tiles(const Program& program, const FusedKernel& kernel, int lanes, int threads, Schedule& schedule);

}  // namespace jute::jit
