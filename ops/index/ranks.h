/// Operators that rank, look up and count values. NaN is the largest, as in `sort`.
#pragma once

#include <optional>

#include "ops/base/operand.h"

namespace jute {

/// The k-th smallest along `dim`, counting from 1.
Found kthvalue(const Var& x, std::int64_t k, int dim = -1, KeepDims keep = KeepDims::no);
/// The lower of the middle values along `dim`, or of all elements. A NaN among them gives NaN.
Var median(const Var& x, std::optional<int> dim = {}, KeepDims keep = KeepDims::no);
/// Returns the index at which each of `values` would go in its row of `sorted`: before its equals, or if `right` after
/// them. `sorted` is a vector, or has the leading axes of `values`. It is a binary search, with one gather per halving.
Var searchsorted(const Var& sorted, const Var& values, bool right = false);
/// Whether each element of x is among `candidates`.
Var isin(const Var& x, const Var& candidates);
/// For each row of `scores`, whether fewer than `k` scores exceed the one at the index in `targets`. False if the index
/// is out of range or its score is not finite.
Var in_top_k(const Var& scores, const Var& targets, std::int64_t k);
/// For each point of `queries` [..., N, C], finds the `k` nearest of `points` [..., M, C].
/// The values are their squared distances.
Found knn(const Var& queries, const Var& points, std::int64_t k);
/// Counts, as floats, the elements in each of `bins` equal parts of `low` to `high`. Two zeros mean x's own range.
Var histc(const Var& x, std::int64_t bins, double low = 0, double high = 0);

struct Distinct {
  /// The distinct values. Each one's gradient goes to its first occurrence.
  Var values;
  /// For each element or slice of the input, its index in `values`.
  Var inverse;
  Var counts;
};

/// Finds the distinct elements, or the distinct slices along `dim`, in sorted order. It syncs, and slices are sorted on
/// the host.
Distinct unique(const Var& x, std::optional<int> dim = {});
/// The same without sorting, so only equal neighbours are merged.
Distinct unique_consecutive(const Var& x, std::optional<int> dim = {});

}  // namespace jute
