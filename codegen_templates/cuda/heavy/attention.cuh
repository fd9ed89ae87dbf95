/// Attention in tiles of queries and keys with a running softmax, so that no score reaches global memory.
#pragma once

#include "codegen_templates/cuda/heavy/attention_tiles.cuh"

namespace jute::kernel::heavy {

template <class Acc, int kColumns>
struct Attention {
  using Tiles = AttentionTiles<Acc, kColumns>;
  using Scores = typename Tiles::Scores;
  using Sums = typename Tiles::Sums;

  const Acc* query;
  const Acc* key;
  const Acc* value;
  const Acc* mask;
  Acc* result;
  Acc* partials;
  AttentionParams params;

  JUTE_INLINE Int all_rows() const { return params.all_heads.size * params.queries.extent; }
  JUTE_INLINE Acc* partial(Int part) const { return partials + (part * all_rows() * (params.value_depth.size + 2)); }
  JUTE_INLINE Acc* statistics_in(Acc* packed, Int row) const {
    return packed + (all_rows() * params.value_depth.size) + (2 * row);
  }

  /// Stores a row's statistics, and returns the factor that normalises its sum of weighted values. A part of the keys
  /// stores its largest score and its total unchanged, for `merge`.
  JUTE_INLINE Acc finish_row(Acc* statistics, Acc largest, Acc total, bool is_part) const {
    const Acc normalizer = total == 0 ? Acc(params.weight_without_keys) : 1 / total;
    if (statistics != nullptr) {
      statistics[0] = is_part ? largest : finite_shift(largest);
      statistics[1] = is_part ? total : normalizer * Acc(params.weight_unit);
    }
    return is_part ? Acc{1} : normalizer;
  }

  JUTE_INLINE void attend() const {
    Int task = blockIdx.x;
    const Range columns = take_part(task, params.value_columns);
    const Range queries = take_part(task, params.queries);
    const Range keys = take_part(task, params.keys);
    const Head head(task, params.heads);
    const Rows<Acc> own{head.of(query, params.query), params.query.row, queries.begin, queries.end};
    const Int end = params.causal != 0 ? minimum(keys.end, queries.end) : keys.end;

    Sums outputs;
    // A row's total stays spread over the threads that share the row until the loop ends.
    Acc largest[Scores::kOwnRows], totals[Scores::kOwnRows] = {};
#pragma unroll
    for (Acc& each : largest) each = minus_infinity<Acc>();
#pragma unroll 1
    for (Int first = keys.begin; first < end; first += kAttentionTile) {
      const Int last = minimum(first + kAttentionTile, end);
      Scores scores = Tiles::dots(own, {head.of(key, params.key), params.key.row, first, last}, params.depth);
      Tiles::finish_scores(scores, Acc(params.scale), Acc(params.highest_fill),
                           Visible(queries, first, last, int(params.causal)), mask, params.mask, head, queries.begin,
                           first);
#pragma unroll
      for (int i = 0; i < Scores::kOwnRows; ++i) {
        Acc after = largest[i];
#pragma unroll
        for (const Acc score : scores.sums[i]) after = maximum(after, score);
        after = Scores::reduce_row(after, Maximum{});
        const Acc shift = finite_shift(after), shrink = exp(largest[i] - shift);
        largest[i] = after;
        totals[i] *= shrink;
#pragma unroll
        for (Acc& score : scores.sums[i]) {
          score = exp(score - shift) * Acc(params.weight_unit);
          totals[i] += score;
        }
#pragma unroll
        for (Acc& output : outputs.sums[i]) output *= shrink;
      }
      Tiles::add_weighted(outputs, scores, {head.of(value, params.value), params.value.row, first, last}, columns,
                          queries.end - queries.begin, params.hides_keys != 0);
    }

    Acc* const packed = params.keys.parts.size > 1 ? partial(keys.part) : result;
    const Int first_row = task * params.queries.extent;
#pragma unroll
    for (int i = 0; i < Scores::kOwnRows; ++i) {
      const Int row = queries.begin + Scores::row(i);
      const bool stores = row < queries.end && columns.begin + Sums::column(0) == 0;
      const Acc normalizer = finish_row(stores ? statistics_in(packed, first_row + row) : nullptr, largest[i],
                                        Scores::reduce_row(totals[i], Add{}), params.keys.parts.size > 1);
#pragma unroll
      for (Acc& output : outputs.sums[i]) output *= normalizer;
    }
    Tiles::store(packed + (first_row * params.value_depth.size), params.value_depth.size, outputs, queries, columns);
  }

  /// Merges the partial results, each weighted by its part of the softmax's total. A thread computes one element.
  JUTE_INLINE void merge() const {
    const Int index = thread_task();
    Int row = index;
    const Int column = take_digit(row, params.value_depth);
    if (row >= all_rows()) return;
    Acc largest = minus_infinity<Acc>(), total = 0, output = 0;
#pragma unroll 1
    for (Int part = 0; part < params.keys.parts.size; ++part)
      largest = maximum(largest, statistics_in(partial(part), row)[0]);
#pragma unroll 1
    for (Int part = 0; part < params.keys.parts.size; ++part) {
      const Acc* statistics = statistics_in(partial(part), row);
      const Acc weight = exp(statistics[0] - finite_shift(largest));
      total = multiply_add(weight, statistics[1], total);
      output = multiply_add(weight, partial(part)[index], output);
    }
    result[index] = output * finish_row(column == 0 ? statistics_in(result, row) : nullptr, largest, total, false);
  }

  JUTE_INLINE void run() const {
    if (params.merges != 0) {
      merge();
    } else {
      attend();
    }
  }
};

}  // namespace jute::kernel::heavy
