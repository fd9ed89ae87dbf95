/// The two entry points around a kernel's body: one takes the words of a single run, and one a table of many runs.
#pragma once

#include <string>
#include <vector>

#include "jit/ir/loops.h"
#include "jit/plan/plan.h"

namespace jute::jit::cuda {

/// Returns the whole source for a body that takes `words` arguments. The body sees `arguments`, the number of its
/// `block` and the count of `blocks`.
std::string source_of(const Loops& body, std::size_t words, int most_threads);

/// Merges independent `calls` into as few launches as possible. They must have the same source and the same block
/// shape, and their body must use `block` and `blocks`, never blockIdx or gridDim.
[[nodiscard]] std::vector<Call> share_launches(std::vector<Call> calls);

}  // namespace jute::jit::cuda
