/// Operators that rank, look up and count values. NaN is the largest, as in `sort`.
#pragma once

#include <optional>

#include "ops/base/operand.h"

namespace jute {

/// The k-th smallest along `dim`, counting from 1.
Found kthvalue(const Var& x, std::int64_t k, int dim = -1, KeepDims keep = KeepDims::no);
/// The lower middle value along `dim`, or of all. NaN wins.
Var median(const Var& x, std::optional<int> dim = {}, KeepDims keep = KeepDims::no);
/// Where each of `values` would go in its row of `sorted`: before its equals, or if `right` after them. `sorted` is a
/// vector, or has the leading axes of `values`. It is a binary search, a gather for each halving.
Var searchsorted(const Var& sorted, const Var& values, bool right = false);
/// Whether each element of x is among `candidates`.
Var isin(const Var& x, const Var& candidates);
/// Whether fewer than `k` of each row of `scores` exceed the one that `targets` names. False if that is out of range
/// or not finite.
Var in_top_k(const Var& scores, const Var& targets, std::int64_t k);
/// For each point of `queries` [..., N, C], the squared distances and places of the `k` nearest of `points` [..., M,
/// C].
Found knn(const Var& queries, const Var& points, std::int64_t k);
/// How many elements fall in each of `bins` equal parts of `low` to `high`, as floats. Two zeros mean x's own range.
Var histc(const Var& x, std::int64_t bins, double low = 0, double high = 0);

struct Distinct {
  /// Sorted. They have a gradient, which goes to each one's first occurrence.
  Var values;
  /// For each element or slice of the input, its place in `values`.
  Var inverse;
  Var counts;
};

/// The distinct elements, or the distinct slices along `dim`, which are ordered on the host. It syncs.
Distinct unique(const Var& x, std::optional<int> dim = {});

}  // namespace jute
