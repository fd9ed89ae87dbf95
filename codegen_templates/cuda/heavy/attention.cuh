/// Attention in tiles of queries and keys with a running softmax, so that no score reaches global memory.
#pragma once

#include "codegen_templates/cuda/heavy/attention_plain_tiles.cuh"
#include "codegen_templates/cuda/heavy/attention_tensor_tiles.cuh"

namespace jute::kernel::heavy {

template <class Tiles>
struct Attention {
  using T = typename Tiles::Element;
  using Acc = typename Tiles::Acc;
  using Scores = typename Tiles::Scores;
  using Sums = typename Tiles::Sums;

  const T* query;
  const T* key;
  const T* value;
  const Acc* mask;
  Acc* result;
  Acc* partials;
  const T* library_output;
  const Acc* library_statistics;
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

  /// Copies the library's results for `queries` of the head that starts at `first_row`, and returns whether they are
  /// finite. The library lets an infinity or NaN in a hidden value spread, so the block must otherwise compute them.
  JUTE_INLINE bool adopt(Int first_row, const Range& queries, const Range& columns) const {
    const Int width = params.value_depth.size, corner = ((first_row + queries.begin) * width) + columns.begin;
    const Int rows = queries.end - queries.begin;
    Patch<T, Tiles::kRows, Tiles::kColumns> patch;
    patch.load({library_output + corner, width, columns.end - columns.begin}, 0, rows);
    Acc log_sum_exp = 0;
    if (threadIdx.x < rows && columns.begin == 0) {
      const Int row = first_row + queries.begin + threadIdx.x;
      log_sum_exp = library_statistics[row];
      store(statistics_in(result, row), log_sum_exp, Acc{1});
    }
    patch.each([&](int row, int column, const Pack<f32, 4>& values) {
      if (row >= rows || columns.begin + column >= columns.end) return;
      *reinterpret_cast<Pack<f32, 4>*>(result + corner + (row * width) + column) = values;
    });
    return __syncthreads_or(!patch.is_finite() || log_sum_exp * 0 != 0) == 0;
  }

  JUTE_INLINE void attend() const {
    Int task = blockIdx.x;
    const Range columns = Tiles::take_columns(task, params.value_columns);
    const Range queries = take_part(task, params.queries);
    const Range keys = take_part(task, params.keys);
    if constexpr (sizeof(T) == 2) {
      if (library_output != nullptr && adopt(task * params.queries.extent, queries, columns)) return;
    }

    const Head head(task, params.heads);
    const Mask<Acc> own_mask(mask, params.mask, head, params.highest_fill);
    const Range seen{0, keys.begin, params.causal != 0 ? minimum(keys.end, queries.end) : keys.end};
    Tiles tiles({{{head.of(query, params.query), params.query.row, params.depth}, {}},
                 {{head.of(key, params.key), params.key.row, params.depth},
                  {head.of(value, params.value), params.value.row, params.value_depth.size}}},
                queries, seen);
    Sums outputs;
    // A row's total stays spread over the threads that share the row until the loop ends.
    Acc largest[Scores::kOwnRows], totals[Scores::kOwnRows] = {};
#pragma unroll
    for (Acc& each : largest) each = minus_infinity<Acc>();
#pragma unroll 1
    for (Int first = seen.begin; first < seen.end; first += Tiles::kOthers) {
      const Range tile{0, first, minimum(first + Tiles::kOthers, seen.end)};
      const Visible visible(queries, tile, int(params.causal));
      if (!tiles.advance(tile, visible)) continue;
      Scores scores = tiles.dots(kScoring);
      finish_scores(scores, Acc(params.scale), visible.hidden<Scores>(), own_mask, queries, tile);
#pragma unroll
      for (int i = 0; i < Scores::kOwnRows; ++i) {
        Acc after = largest[i];
#pragma unroll
        for (const Acc score : scores.sums[i]) after = maximum(after, score);
        after = Scores::reduce_row(after, Maximum{});
        const Acc shift = finite_shift(after), shrink = Tiles::exponential(largest[i] - shift);
        largest[i] = after;
        totals[i] *= shrink;
#pragma unroll
        for (Acc& score : scores.sums[i]) {
          score = Tiles::exponential(score - shift) * Acc(params.weight_unit);
          totals[i] += score;
        }
#pragma unroll
        for (Acc& output : outputs.sums[i]) output *= shrink;
      }
      tiles.add_weighted(outputs, scores, kWeighing, columns, params.hides_keys != 0);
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
    store_sums(packed + (first_row * params.value_depth.size), params.value_depth.size, outputs, queries, columns);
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
