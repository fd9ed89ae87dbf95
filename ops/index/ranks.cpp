#include "ops/index/ranks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/index/gather.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

/// Whether a sorts before b.
Var precedes(const Var& a, const Var& b) { return is_float(a.dtype()) ? (a < b) | (isnan(b) & equal(a, a)) : a < b; }

/// x[i + step] along the first axis, and `fill` past its ends.
Var neighbours(const Var& x, std::int64_t step, const Var& fill = {}) {
  Point point = coordinates_of(x.shape());
  point[0] += step;
  return node::reindex(x, x.shape(), {{std::move(point)}}, fill);
}

template <class Key>
void order_rows(std::span<const Tensor> in, std::span<const Tensor> out) {
  const std::int64_t width = in[0].shape[1];
  const auto row = [&](std::int64_t position) { return std::span(in[0].as<const Key>() + position * width, width); };
  const auto ties = [](Key a, Key b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  const std::span order(out[0].as<std::int64_t>(), in[0].shape[0]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
    const auto [left, right] = std::ranges::mismatch(row(a), row(b), ties);
    return left == row(a).end() ? a < b : *left < *right || std::isnan(*right);
  });
}

/// Returns the indices of a matrix's rows in stable lexicographic order.
Var row_order(const Var& rows) {
  const std::int64_t count = rows.shape()[0];
  if (rows.shape()[1] == 1) return sort(node::reshape(rows, {count})).indices;
  const bool real = is_float(rows.dtype());
  Var keys = cast(rows, real ? Dtype::float64 : Dtype::int64);
  if (rows.dtype() == Dtype::uint64) keys = keys ^ std::numeric_limits<std::int64_t>::min();
  return on_host({keys}, {{Dtype::int64, {count}}}, real ? order_rows<double> : order_rows<std::int64_t>)[0];
}

/// Puts the elements or slices in the order that `order_of` gives for them as rows, and merges equal neighbours.
Distinct merged_runs(std::string_view op, const Var& x, std::optional<int> dim, Var (*order_of)(const Var&)) {
  const Var source = dim ? x : flatten(x);
  const int axis = checked_axis(op, dim.value_or(0), source.shape());
  const std::int64_t count = source.shape()[axis];
  Dims order{axis};
  for (int other = 0; other < source.rank(); ++other) {
    if (other != axis) order.push_back(other);
  }
  const std::int64_t width = count_along(source.shape(), Axes{~Axes::only(axis).bits});
  const Var rows = node::reshape(permute(source, order), {count, width}).stopped();

  const Var positions = order_of(rows), sorted = index_select(rows, 0, positions);
  const Var is_new = any(not_equal(sorted, neighbours(sorted, -1)), {1}) | equal(coordinate({count}, 0), 0);
  const Var starts = where(is_new, index_type(count))[0], group = cumsum(is_new) - 1;
  const Var inverse = scatter(constant(0, group.dtype(), {count}), 0, positions, group);
  return {index_select(source, axis, index_select(positions, 0, starts)),
          dim ? inverse : node::reshape(inverse, x.shape()),
          neighbours(starts, 1, constant(count, starts.dtype())) - starts};
}

}  // namespace

Found kthvalue(const Var& x, std::int64_t k, int dim, KeepDims keep) {
  const int axis = checked_axis("kthvalue", dim, x.shape());
  const std::int64_t size = x.shape()[axis];
  if (k < 1 || k > size) refuse("kthvalue", "k is {}; expected 1 to {} for shape {}", k, size, to_string(x.shape()));
  const Var position = narrow(topk(x, k, axis, false).indices, axis, k - 1, 1);
  const Shape shape = reduced_shape(x.shape(), Axes::only(axis), keep);
  return {node::reshape(gather(x, axis, position), shape), node::reshape(position, shape)};
}

Var median(const Var& x, std::optional<int> dim, KeepDims keep) {
  const Var rows = dim ? x : flatten(x);
  const int axis = checked_axis("median", dim.value_or(0), rows.shape());
  if (rows.shape()[axis] == 0) refuse("median", "shape {} has no elements along the axis", to_string(x.shape()));
  Var middle = kthvalue(rows, (rows.shape()[axis] + 1) / 2, axis, KeepDims::yes).values;
  if (is_float(x.dtype())) {
    middle = masked_fill(middle, any(isnan(rows), {axis}, KeepDims::yes), std::numeric_limits<double>::quiet_NaN());
  }
  return node::reshape(middle, reduced_shape(x.shape(), dim ? Axes::only(axis) : Axes::all(x.rank()), keep));
}

Var searchsorted(const Var& sorted, const Var& values, bool right) {
  require_axes("searchsorted", "sorted", sorted);
  const int lead = sorted.rank() - 1;
  if (lead > 0 && (values.rank() != sorted.rank() ||
                   !std::equal(sorted.shape().begin(), sorted.shape().end() - 1, values.shape().begin()))) {
    refuse("searchsorted", "shapes {} and {} should differ only in the last axis, unless the first is a vector",
           to_string(sorted.shape()), to_string(values.shape()));
  }
  const Dtype dtype = promote(sorted.dtype(), values.dtype());
  const Var keys = cast(sorted, dtype).stopped(), wanted = cast(values, dtype).stopped();
  const std::int64_t size = sorted.shape().back();

  // The answer lies from `first` to `first + span`. Each probe halves the span, and none leaves the row.
  Var first = constant(0, index_type(size), values.shape());
  for (std::int64_t span = size; span > 0; span /= 2) {
    const std::int64_t step = span - span / 2;
    Access probe{{coordinates_of(values.shape())}};
    probe.map.point.resize(lead);
    probe.map.point.push_back(probe.add_data(first + (step - 1), {0, size - 1}));
    const Var key = node::reindex(keys, values.shape(), std::move(probe));
    first =
        right ? where(precedes(wanted, key), first, first + step) : where(precedes(key, wanted), first + step, first);
  }
  return first;
}

Var isin(const Var& x, const Var& candidates) {
  if (candidates.numel() == 0) return constant(false, Dtype::boolean, x.shape());
  const Var sorted = sort(flatten(candidates)).values;
  return equal(index_select(sorted, 0, minimum(searchsorted(sorted, x), sorted.numel() - 1)), x);
}

Var in_top_k(const Var& scores, const Var& targets, std::int64_t k) {
  require_axes("in_top_k", "scores", scores);
  const Axes last = Axes::only(scores.rank() - 1);
  if (targets.shape() != reduced_shape(scores.shape(), last, KeepDims::no)) {
    refuse("in_top_k", "targets of shape {} should name an index in each row of shape {}", to_string(targets.shape()),
           to_string(scores.shape()));
  }
  require_integer("in_top_k", targets.dtype());
  const Shape rows = reduced_shape(scores.shape(), last, KeepDims::yes);
  const Var position = cast(node::reshape(targets, rows), Dtype::int64);
  Access at_target{{coordinates_of(rows)}};
  at_target.map.point.back() = at_target.add_data(position, {});
  const Var score = node::reindex(scores, rows, std::move(at_target));
  const Var is_valid = (position >= 0) & (position < scores.shape().back()) & isfinite(score);
  return node::reshape(is_valid & (sum(scores > score, {-1}, KeepDims::yes) < k), targets.shape());
}

Found knn(const Var& queries, const Var& points, std::int64_t k) {
  if (queries.rank() < 2 || points.rank() != queries.rank() || queries.shape().back() != points.shape().back()) {
    refuse("knn", "the shapes are {} and {}; expected [..., N, C] and [..., M, C]", to_string(queries.shape()),
           to_string(points.shape()));
  }
  const std::int64_t count = points.shape()[points.rank() - 2];
  if (k < 0 || k > count) refuse("knn", "k is {}; expected 0 to {}, the number of points", k, count);
  const Dtype dtype = float_type(promote(queries.dtype(), points.dtype()));
  require_real("knn", dtype);
  const Var gaps = unsqueeze(cast(queries, dtype), -2) - unsqueeze(cast(points, dtype), -3);
  return topk(sum(sqr(gaps), {-1}), k, -1, false);
}

Var histc(const Var& x, std::int64_t bins, double low, double high) {
  checked_per_axis("histc", "bins", {bins}, 1, 1);
  if (!(low <= high) || !std::isfinite(high - low)) refuse("histc", "min {} and max {} are no finite range", low, high);
  const Var values = cast(flatten(x), working_type(x.dtype())).stopped();
  const bool own_range = low == 0 && high == 0 && x.numel() > 0;
  Var start = own_range ? min(values) : constant(low, values.dtype());
  Var end = own_range ? max(values) : constant(high, values.dtype());
  const Var widening = cast(equal(start, end), values.dtype());
  start = start - widening;
  end = end + widening;

  const Var bin = minimum(cast((values - start) * bins / (end - start), Dtype::int32), bins - 1);
  Access by_bin;
  by_bin.map.point = {by_bin.add_data(where((values >= start) & (values <= end), bin, -1), {-1, bins - 1})};
  const Dtype counted = index_type(x.numel());
  const Var counts = node::reindex_reduce(constant(1, counted, values.shape()), constant(0, counted), {bins},
                                          std::move(by_bin), Combine::add);
  return cast(counts, values.dtype());
}

Distinct unique(const Var& x, std::optional<int> dim) { return merged_runs("unique", x, dim, row_order); }

Distinct unique_consecutive(const Var& x, std::optional<int> dim) {
  return merged_runs("unique_consecutive", x, dim, [](const Var& rows) { return coordinate({rows.shape()[0]}, 0); });
}

}  // namespace jute
