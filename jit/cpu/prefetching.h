/// Which loads of a CPU kernel prefetch, and how far ahead.
#pragma once

#include "jit/cpu/schedule.h"

namespace jute::jit {

/// Chooses the loads that prefetch, one or two of each input. The first nest to touch a block waits for memory, and the
/// others leave memory idle. So the most expensive nest that reads an input prefetches the next block of it. A
/// reduction down columns does too, since it walks through a block in an order that the processor does not foresee.
void add_prefetches(const Arrangement& arrangement, Schedule& schedule);

}  // namespace jute::jit
