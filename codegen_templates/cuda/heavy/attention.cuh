/// Attention in tiles of queries and keys with a running softmax, so that no score reaches global memory.
#pragma once

#include "codegen_templates/cuda/heavy/attention_tiles.cuh"

namespace jute::kernel::heavy {

template <class R, int kColumns>
struct Attention {
  using Tiles = AttentionTiles<R, kColumns>;
  using Scores = typename Tiles::Scores;
  using Sums = typename Tiles::Sums;

  const R* query;
  const R* key;
  const R* value;
  const R* mask;
  R* result;
  R* partials;
  AttentionPlan plan;

  JUTE_INLINE Int all_rows() const { return plan.all_heads.size * plan.queries.extent; }
  JUTE_INLINE R* partial(Int part) const { return partials + (part * all_rows() * (plan.value_depth.size + 2)); }
  JUTE_INLINE R* statistics_in(R* packed, Int row) const {
    return packed + (all_rows() * plan.value_depth.size) + (2 * row);
  }

  /// Stores a row's statistics, and gives the factor that its sum of weighted values still needs. A part of the keys
  /// keeps its largest score and its total as they are, for `merge`.
  JUTE_INLINE R finish_row(R* statistics, R largest, R total, bool is_part) const {
    const R share = total == 0 ? R(plan.weight_without_keys) : 1 / total;
    if (statistics != nullptr) {
      statistics[0] = is_part ? largest : finite_shift(largest);
      statistics[1] = is_part ? total : share * R(plan.weight_unit);
    }
    return is_part ? R{1} : share;
  }

  JUTE_INLINE void attend() const {
    Int task = blockIdx.x;
    const Range columns = take_part(task, plan.value_columns);
    const Range queries = take_part(task, plan.queries);
    const Range keys = take_part(task, plan.keys);
    const Head head(task, plan.heads);
    const Rows<R> own{head.of(query, plan.query), plan.query.row, queries.begin, queries.end};
    const Int end = plan.causal != 0 ? minimum(keys.end, queries.end) : keys.end;

    Sums outputs;
    // A row's total is spread over the threads that share it, until the end.
    R largest[Scores::kOwnRows], totals[Scores::kOwnRows] = {};
#pragma unroll
    for (R& each : largest) each = minus_infinity<R>();
#pragma unroll 1
    for (Int first = keys.begin; first < end; first += kAttentionTile) {
      const Int last = minimum(first + kAttentionTile, end);
      Scores scores = Tiles::dots(own, {head.of(key, plan.key), plan.key.row, first, last}, plan.depth);
      Tiles::finish_scores(scores, R(plan.scale), R(plan.highest_fill), Visible(queries, first, last, int(plan.causal)),
                           mask, plan.mask, head, queries.begin, first);
#pragma unroll
      for (int i = 0; i < Scores::kOwnRows; ++i) {
        R after = largest[i];
#pragma unroll
        for (const R score : scores.sums[i]) after = maximum(after, score);
        after = Scores::fold_row(after, Maximum{});
        const R shift = finite_shift(after), shrink = exp(largest[i] - shift);
        largest[i] = after;
        totals[i] *= shrink;
#pragma unroll
        for (R& score : scores.sums[i]) {
          score = exp(score - shift) * R(plan.weight_unit);
          totals[i] += score;
        }
#pragma unroll
        for (R& output : outputs.sums[i]) output *= shrink;
      }
      Tiles::add_weighted(outputs, scores, {head.of(value, plan.value), plan.value.row, first, last}, columns,
                          queries.end - queries.begin, plan.hides_keys != 0);
    }

    R* const packed = plan.keys.parts.size > 1 ? partial(keys.part) : result;
    const Int first_row = task * plan.queries.extent;
#pragma unroll
    for (int i = 0; i < Scores::kOwnRows; ++i) {
      const Int row = queries.begin + Scores::row(i);
      const bool stores = row < queries.end && columns.begin + Sums::column(0) == 0;
      const R share = finish_row(stores ? statistics_in(packed, first_row + row) : nullptr, largest[i],
                                 Scores::fold_row(totals[i], Add{}), plan.keys.parts.size > 1);
#pragma unroll
      for (R& output : outputs.sums[i]) output *= share;
    }
    Tiles::store(packed + (first_row * plan.value_depth.size), plan.value_depth.size, outputs, queries, columns);
  }

  /// Weighs each part's output by its share of the softmax. A thread takes one element.
  JUTE_INLINE void merge() const {
    const Int place = thread_task();
    Int row = place;
    const Int column = take_digit(row, plan.value_depth);
    if (row >= all_rows()) return;
    R largest = minus_infinity<R>(), total = 0, output = 0;
#pragma unroll 1
    for (Int part = 0; part < plan.keys.parts.size; ++part)
      largest = maximum(largest, statistics_in(partial(part), row)[0]);
#pragma unroll 1
    for (Int part = 0; part < plan.keys.parts.size; ++part) {
      const R* statistics = statistics_in(partial(part), row);
      const R weight = exp(statistics[0] - finite_shift(largest));
      total = multiply_add(weight, statistics[1], total);
      output = multiply_add(weight, partial(part)[place], output);
    }
    result[place] = output * finish_row(column == 0 ? statistics_in(result, row) : nullptr, largest, total, false);
  }

  JUTE_INLINE void run() const {
    if (plan.merges != 0) {
      merge();
    } else {
      attend();
    }
  }
};

}  // namespace jute::kernel::heavy
