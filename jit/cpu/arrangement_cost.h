/// Estimates what a kernel costs at its exact sizes, with the lanes that short axes leave idle.
#pragma once

#include "jit/cpu/arrangement.h"

namespace jute::jit {

/// In the units of Cost. It is proportional to the size of the outermost axis.
[[nodiscard]] double estimate_cost(const Program& program, const Arrangement& arrangement, int lanes);

[[nodiscard]] bool leaves_l1_cache(const FieldCopy& copy);

}  // namespace jute::jit
