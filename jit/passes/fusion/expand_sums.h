/// Lets a sum share the pass over memory of the sum that it waits for.
#pragma once

#include <optional>

#include "jit/passes/fusion/fuse.h"
#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// Rewrites each float32 sum that `fusion` gives a pass of its own only because its terms use another sum over the same
/// points, as a variance uses a mean. What comes from that sum is the same in all terms, so it can move out. The sums
/// that remain wait for nothing, and fusing again puts them in the other sum's kernel. Returns nullopt if there is
/// none.
///
/// - The sum of a + k * b becomes sum(a) + k * sum(b). Batch norm's gradient has this form. An infinite k scales the
///   sum of b times infinity instead, and so gives the infinity or NaN that the written sum does.
/// - The sum of (x - m)^2 is made from the sums of x - p and (x - p)^2, where the pivot p is the first x, made
///   finite. Since p is one of the n terms, the parts that cancel are at most about 2n times the result, however large
///   the mean or an outlier is.
///
/// The parts are taken in float64, so that none overflows where the sum would not. That needs Policy::has_fast_float64.
/// A reduction of rows that shares a kernel with its mean, as in layer norm, is left as it is.
[[nodiscard]] std::optional<Simplified> expand_sums(const Simplified& simplified, const Fusion& fusion,
                                                    const Policy& policy);

}  // namespace jute::jit
