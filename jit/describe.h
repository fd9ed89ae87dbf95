/// A Plan as the text that jt.explain and the flag dump_stages show.
#pragma once

#include <string>
#include <string_view>

#include "jit/lowering.h"
#include "jit/planner.h"

namespace jute::jit {

/// Returns the source of each launch, under comments that say what it computes and why each result is stored.
std::string describe(const Program& recorded, const Lowering& lowering, std::string_view target, Depth depth);

}  // namespace jute::jit
