#pragma once

#include <cstdint>

#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// Makes a running sum of shallow products, such as the gradient of a recurrence's weights, into one matmul with a pair
/// of operands for each term. Apart, each would write and read the whole result for a few multiplications an element.
///
/// The operands then live until the last term, so one matmul takes only a bounded depth. Only the CPU's schedule knows
/// such matmuls.
[[nodiscard]] Simplified join_products(Simplified simplified);

/// Of all the terms of a matmul together.
std::int64_t depth_of(const Program& program, const Value& matmul);

}  // namespace jute::jit
