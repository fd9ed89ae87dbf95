#pragma once

#include "jit/cpu/schedule.h"

namespace jute::jit {

/// The distance between rows of `elements` in scratch: an odd number of cache lines, which spreads them over its sets.
inline std::int64_t pitch_for(std::int64_t elements) { return 16 * (((elements + 15) / 16) | 1); }

/// Given the loops of each nest, sets the schedule's grid, blocks and work: tiles that are worth a thread's while, and
/// blocks that stay in cache. `threads` shapes only a scatter's ranges, whose results do not depend on them.
void cut_into_tiles(const Program& program, const FusedKernel& kernel, int lanes, int threads, Schedule& schedule);

}  // namespace jute::jit
