/// Operators whose order or size depends on the data. Only those whose size does have to sync.
#pragma once

#include <vector>

#include "ops/base/operand.h"

namespace jute {

/// For each row along `axis`, which is not negative, the int32 places of its first `count` elements in sorted order.
/// The sort is stable, NaN is the largest value, and a small `count` costs little more than reading the row.
Var sorted_places(const Var& x, int axis, std::int64_t count, bool descending);

/// Element i is x[i], but for places[i] along `axis`. The places are int32 or int64, in range, and not checked.
Var taken_along(const Var& x, int axis, const Var& places);

/// The row-major places of the elements that are not 0, as a vector. It syncs, and reads only their number.
Var true_places(const Var& x);

/// The places of the elements that are not 0, as [count, rank]. It syncs.
Var nonzero(const Var& x, Dtype dtype = Dtype::int32);
/// The same, as a vector for each axis.
std::vector<Var> where(const Var& condition, Dtype dtype = Dtype::int32);

/// Stable, with NaN as the largest value. The values have a gradient.
Found sort(const Var& x, int dim = -1, bool descending = false);
/// The first `k` of the sorted values, or all if there are fewer.
Found topk(const Var& x, std::int64_t k, int dim = -1, bool largest = true);

}  // namespace jute
