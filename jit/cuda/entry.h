/// The two ways into a kernel's body: with one run's words, or with a table of many runs.
#pragma once

#include <string>
#include <vector>

#include "jit/ir/loops.h"
#include "jit/plan/plan.h"

namespace jute::jit::cuda {

/// The whole source for a body that takes `words`. The body sees `arguments`, its `block` and the count of `blocks`.
std::string source_of(const Loops& body, std::size_t words, int most_threads);

/// As few launches as do the work of independent `calls`. They have one source, whose body looks at no other blocks'
/// numbers than `block` and `blocks`, and blocks of one shape.
[[nodiscard]] std::vector<Call> share_launches(std::vector<Call> calls);

}  // namespace jute::jit::cuda
