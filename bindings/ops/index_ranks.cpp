/// Operators of ops/index/ that choose elements by their rank: sorts and searches.
#include "bindings/glue/api.h"
#include "bindings/glue/conventions.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/core/elementwise.h"
#include "ops/index/ranks.h"
#include "ops/index/sort.h"

namespace jute::python {
namespace {

using MaybeDim = std::optional<int>;

void bind_sorts(Api& api) {
  api.method(
      "argsort",
      [](const Var& x, int dim, Flag descending, Dtype dtype) {
        const Found found = sort(x, dim, descending);
        return indices_first({found.values, cast(found.indices, dtype)});
      },
      "x", "dim"_a = -1, "descending"_a = false, "dtype"_a = "int32", R"((indices, values) of a stable sort.

>>> jt.argsort([3, 9, 1])
(jt.Var([2 0 1], dtype=int32), jt.Var([1 3 9], dtype=int32)))");
  api.method(
      "sort",
      [](const Var& x, int dim, Flag descending, Flag /*stable*/) { return values_first(sort(x, dim, descending)); },
      "input", "dim"_a = -1, "descending"_a = false, "stable"_a = false,
      R"((values, indices) of a sort that is always stable.

>>> jt.sort([3, 9, 1])
(jt.Var([1 3 9], dtype=int32), jt.Var([2 0 1], dtype=int32)))");
  api.method(
      "topk",
      [](const Var& x, std::int64_t k, MaybeDim dim, Flag largest, Flag /*sorted*/) {
        return values_first(topk(x, k, dim.value_or(-1), largest));
      },
      "input", "k"_a, "dim"_a = nb::none(), "largest"_a = true, "sorted"_a = true,
      R"((values, indices) of the k extremes along `dim`, by default the last axis. They are always sorted.

>>> jt.topk([3, 9, 1], 2)
(jt.Var([9 3], dtype=int32), jt.Var([1 0], dtype=int32)))");
  api.method(
      "nonzero", [](const Var& x) { return nonzero(x); }, "x",
      R"(The indices of the elements that are not 0, as [count, ndim]. It syncs.

>>> jt.nonzero([[0, 7], [5, 0]])
jt.Var([[0 1]
 [1 0]], dtype=int32))");
}

template <Distinct (*Find)(const Var&, MaybeDim)>
nb::any distinct(const Var& x, Flag return_inverse, Flag return_counts, MaybeDim dim) {
  const Distinct found = Find(x, dim);
  std::vector<Var> results{found.values};
  if (return_inverse) results.push_back(found.inverse);
  if (return_counts) results.push_back(found.counts);
  return nb::borrow<nb::any>(results.size() == 1 ? nb::object(wrap(found.values.alias())) : tuple_of(results));
}

void bind_ranking(Api& api) {
  api.method(
      "kthvalue",
      [](const Var& x, std::int64_t k, MaybeDim dim, Flag keepdim, Flag keepdims) {
        return values_first(kthvalue(x, k, dim.value_or(-1), either(keepdims, keepdim)));
      },
      "input", "k"_a, "dim"_a = nb::none(), "keepdim"_a = false, "keepdims"_a = false,
      R"((values, indices) of the k-th smallest along `dim`, by default the last axis. k counts from 1.

>>> jt.kthvalue([3, 9, 1], 2)
(jt.Var([3], dtype=int32), jt.Var([0], dtype=int32)))");
  api.method(
      "median",
      [](const Var& x, MaybeDim dim, Flag keepdim, Flag keepdims) { return median(x, dim, either(keepdims, keepdim)); },
      "x", "dim"_a = nb::none(), "keepdim"_a = false, "keepdims"_a = false,
      R"(The lower middle value along `dim`, or of everything, without its index. NaN wins.

>>> jt.median([3, 9, 1, 4])
jt.Var([3], dtype=int32))");
  api.method("unique", distinct<unique>, "input", "return_inverse"_a = false, "return_counts"_a = false,
             "dim"_a = nb::none(),
             "The sorted distinct elements, or slices along `dim`; then if asked the index of each among them, and "
             "their counts. It syncs."
             R"(

>>> jt.unique([5, 2, 5], return_counts=True)
(jt.Var([2 5], dtype=int32), jt.Var([1 2], dtype=int32)))");
  api.method("unique_consecutive", distinct<unique_consecutive>, "input", "return_inverse"_a = false,
             "return_counts"_a = false, "dim"_a = nb::none(),
             R"(`unique` without sorting, so only equal neighbours are merged. It syncs.

>>> jt.unique_consecutive([5, 5, 2, 5], return_counts=True)
(jt.Var([5 2 5], dtype=int32), jt.Var([2 1 1], dtype=int32)))");
  api.method(
      "searchsorted",
      [](const Var& sorted, const Var& values, Flag right) { return searchsorted(sorted, values, right); }, "sorted",
      "values"_a, "right"_a = false,
      R"(Where each value would go in its row of `sorted`: before its equals, or if `right` after them.

>>> jt.searchsorted([1, 3, 5], [3, 4])
jt.Var([1 2], dtype=int32))");
  api.method(
      "isin",
      [](const Var& x, const Var& candidates, Flag /*assume_unique*/, Flag invert) {
        return invert ? logical_not(isin(x, candidates)) : isin(x, candidates);
      },
      "elements", "test_elements"_a, "assume_unique"_a = false, "invert"_a = false,
      R"(Whether each element is among `test_elements`. `assume_unique` changes nothing.

>>> jt.isin([1, 2, 3], [3, 1])
jt.Var([ True False  True], dtype=bool))");
  api.method("in_top_k", jittor::in_top_k, "x", "targets"_a, "k"_a,
             R"(Whether fewer than k of each row exceed the element that its target names.

>>> jt.in_top_k([[1, 5, 3], [1, 5, 3]], [2, 0], 2)
jt.Var([ True False], dtype=bool))");
  api.method(
      "knn",
      [](const Var& queries, const Var& points, std::int64_t k) { return values_first(knn(queries, points, k)); },
      "unknown", "known"_a, "k"_a,
      "(squared distances, indices) of the k points of `known` [..., M, C] nearest to each of `unknown` [..., N, C]."
      R"(

>>> jt.knn([[0, 0]], [[3, 4], [1, 0], [0, 2]], 2)
(jt.Var([[1. 4.]], dtype=float32), jt.Var([[1 2]], dtype=int32)))");
  api.method("histc", histc, "input", "bins"_a, "min"_a = 0.0, "max"_a = 0.0,
             R"(How many elements fall in each of `bins` equal parts of a range. Two zeros mean the data's own range.

>>> jt.histc([1, 1, 2, 4], 2, 0, 4)
jt.Var([2. 2.], dtype=float32))");
}

}  // namespace

void bind_index_ranks(Api& api) {
  bind_sorts(api);
  bind_ranking(api);
}

}  // namespace jute::python
