/// Joins a sum of matmuls into one matmul.
#pragma once

#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// Makes a running sum of shallow matmuls, such as the gradient of a recurrence's weights, into one matmul with a pair
/// of operands for each term. A matmul's depth is the length of the axis that it sums over. Otherwise each term would
/// write and read the whole result, for only a few multiplications an element.
///
/// The operands then live until the last term, so one matmul takes only a bounded depth. Only a target with
/// Policy::joins_products can schedule such matmuls.
[[nodiscard]] Simplified join_products(Simplified simplified);

}  // namespace jute::jit
