/// Sorting, and finding the elements that are not 0. Only the latter syncs, since the data decides its size.
#pragma once

#include <vector>

#include "ops/base/operand.h"

namespace jute {

/// Returns the coordinates of the elements that are not 0, as [count, rank]. It syncs.
Var nonzero(const Var& x, Dtype dtype = Dtype::int32);
/// The same, as a vector for each axis.
std::vector<Var> where(const Var& condition, Dtype dtype = Dtype::int32);

/// Stable, with NaN as the largest value. The values have a gradient.
Found sort(const Var& x, int dim = -1, bool descending = false);
/// The first `k` of the sorted values, or all if there are fewer.
Found topk(const Var& x, std::int64_t k, int dim = -1, bool largest = true);

}  // namespace jute
