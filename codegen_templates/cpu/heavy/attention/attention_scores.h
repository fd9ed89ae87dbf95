/// The scores and masks that attention and its gradient share.
///
/// Scores are kept transposed, with a row for each key and a lane for each query. So softmax never reduces across
/// lanes, and the keys are multiplied in place, unpacked.
#pragma once

#include "codegen_templates/cpu/exp.h"
#include "codegen_templates/cpu/heavy/attention/attention_params.h"
#include "codegen_templates/cpu/heavy/few_rows.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

using abi::kKeyBlock;

/// exp for float64 accumulators, whose vectors have half the usual lanes.
JUTE_INLINE Accumulators<f64> exp(Accumulators<f64> x) {
  F64 whole{};
  __builtin_memcpy(&whole, &x, sizeof x);
  whole = exp(whole);
  __builtin_memcpy(&x, &whole, sizeof x);
  return x;
}

template <class Acc>
constexpr Acc kMinusInfinity = -__builtin_inff();

/// Returns what to subtract from scores before exp. A query that has seen no key yet gets weights of 0, not NaN.
template <class V>
JUTE_INLINE V finite_shift(V largest) {
  return largest == kMinusInfinity<Element<V>> ? V{} : largest;
}

template <class Acc>
JUTE_ROUTINE void scale_row(Acc* row, Int count, Acc factor) {
  for (Int i = 0; i < count; i += kWidth<Acc>)
    store_narrowed(row + i, load_widened(row + i, count - i) * factor, count - i);
}

template <class Acc>
JUTE_ROUTINE bool is_finite(Matrix<const Acc> matrix, Int rows, Int columns) {
  Accumulators<Acc> zeros{};
  for (Int row = 0; row < rows; ++row) {
    for (Int i = 0; i < columns; i += kWidth<Acc>) zeros += load_widened(matrix.at(row, i), columns - i) * Acc{0};
  }
  return sum_lanes(zeros) == 0;
}

/// sums += weights * right, but a weight of 0 skips its row of `right`, even if that holds an infinity or NaN.
template <class Acc>
JUTE_ROUTINE void add_rows_with_weight(Matrix<Acc> sums, Matrix<const Acc> weights, Matrix<const Acc> right, Int rows,
                                       Int columns, Int depth) {
  for (Int row = 0; row < rows; ++row) {
    for (Int k = 0; k < depth; ++k) {
      const Acc weight = *weights.at(row, k);
      for (Int i = 0; i < columns && weight != 0; i += kWidth<Acc>) {
        const Int rest = columns - i;
        const Accumulators<Acc> sum =
            fma(Accumulators<Acc>(weight), load_widened(right.at(k, i), rest), load_widened(sums.at(row, i), rest));
        store_narrowed(sums.at(row, i), sum, rest);
      }
    }
  }
}

/// The argument words of both attention kernels, and the steps that both take.
template <class Acc>
struct AttentionOperands {
  const Acc* query;
  const Acc* key;
  const Acc* value;
  const Acc* mask;
  const Acc* output;
  const Acc* statistics;
  const Acc* upstream;
  Acc* result;
  abi::AttentionParams params;

  JUTE_INLINE Matrix<const Acc> head_of(const Acc* operand, const abi::HeadStrides& strides, Int head) const {
    return {operand + (head / params.heads * strides.batch) + (head % params.heads * strides.head), strides.row,
            strides.column};
  }

  /// Returns a scratch matrix with a column for each query of a block.
  JUTE_INLINE Matrix<Acc> by_query(Acc* buffer) const { return {buffer, padded_stride(params.queries.size)}; }

  JUTE_INLINE bool hides_keys() const { return params.hides != 0 && (mask != nullptr || params.causal != 0); }

  /// Returns the lanes in which the mask replaces the score.
  JUTE_INLINE auto is_filled(Accumulators<Acc> bias) const { return bias <= static_cast<Acc>(params.highest_fill); }

  JUTE_INLINE void apply_mask(Acc* scores, const Acc* biases, Int count) const {
    for (Int i = 0; i < count; i += kWidth<Acc>) {
      const Accumulators<Acc> bias = load_widened(biases + i);
      write(scores + i, is_filled(bias) ? bias : load_widened(scores + i) + bias);
    }
  }

  /// Sets or adds to `sums` the weighted sum of `rows`, which has a row for each of `count` keys. `weights` is [key,
  /// query].
  [[gnu::noinline]] void add_weighted(Matrix<Acc> sums, Matrix<Acc> weights, Matrix<const Acc> rows, Int queries,
                                      Int columns, Int count, bool accumulate, Acc* scratch) const {
    if (hides_keys() && !is_finite(rows, count, columns)) {
      if (!accumulate) clear_matrix(sums, queries, columns);
      return add_rows_with_weight<Acc>(sums, weights.transposed(), rows, queries, columns, count);
    }
    const Strips<Acc> strips = pack_strips(scratch + params.strips_offset, rows, count, columns);
    multiply<Acc>({sums, weights.transposed(), strips, queries, columns, count, accumulate});
  }

  /// Computes the unmasked scores of one query against `count` keys, with lanes along the keys. `buffer` must hold one
  /// query.
  [[gnu::noinline]] void score_one_query(Acc* scores, Acc* buffer, Int head, Int query_number, Int first_key,
                                         Int count) const {
    const Matrix<Acc> scaled{buffer, 0};
    copy_matrix(scaled, head_of(query, params.query, head).from(query_number, 0), 1, params.depth);
    scale_row(buffer, params.depth, static_cast<Acc>(params.scale));
    clear_matrix(Matrix<Acc>{scores, 0}, 1, count);
    dot_rows<Acc>({scores, 0}, scaled, head_of(key, params.key, head).from(first_key, 0).transposed(), 1, count,
                  params.depth);
  }

  /// Returns one past the last key that any of `queries` sees.
  JUTE_INLINE Int keys_seen(Range queries) const {
    return params.causal != 0 ? min(queries.end, params.keys.extent) : params.keys.extent;
  }

  /// Writes to `buffer` the transpose of `count` rows times `factor`, with zeros to the end of the last vector.
  [[gnu::noinline]] Strips<Acc> transpose_rows(Acc* buffer, Matrix<const Acc> rows, Int count, Int depth,
                                               Acc factor) const {
    const Matrix<Acc> to = by_query(buffer);
    copy_matrix(to, rows.transposed(), depth, count);
    for (Int k = 0; k < depth; ++k) {
      for (Int i = 0; i < count; i += kWidth<Acc>) write(to.at(k, i), load_widened(to.at(k, i), count - i) * factor);
    }
    return {buffer, to.row_stride};
  }

  /// Computes the unmasked scores of `count` keys, against queries that transpose_rows has scaled.
  JUTE_INLINE void score(Matrix<Acc> scores, Strips<Acc> scaled, Int head, Range queries, Int first_key,
                         Int count) const {
    multiply<Acc>({scores, head_of(key, params.key, head).from(first_key, 0), scaled, count,
                   round_up(queries.size(), kWidth<Acc>), params.depth, false});
  }

  /// Masks the scores of `count` keys, and leaves that block of the mask in the scratch.
  [[gnu::noinline]] void mask_scores(Matrix<Acc> scores, Int head, Range queries, Int first_key, Int count,
                                     Acc* scratch) const {
    const Int lanes = round_up(queries.size(), kWidth<Acc>);
    if (mask != nullptr) {
      const Matrix<const Acc> given = head_of(mask, params.mask, head).from(queries.begin, first_key).transposed();
      const Matrix<Acc> biases = by_query(scratch + params.mask_offset);
      const bool is_shared = given.column_stride == 0;
      for (Int k = 0; k < count; ++k) {
        const Accumulators<Acc> fill = *given.at(k, 0);
        for (Int i = is_shared ? 0 : lanes - kWidth<Acc>; i < lanes; i += kWidth<Acc>) write(biases.at(k, i), fill);
      }
      if (!is_shared) copy_matrix(biases, given, count, queries.size());
      for (Int k = 0; k < count; ++k) apply_mask(scores.at(k, 0), biases.at(k, 0), lanes);
    }
    if (params.causal == 0) return;
    for (Int k = max(queries.begin + 1 - first_key, 0); k < count; ++k) {
      const Int earlier = first_key + k - queries.begin;
      for (Int i = 0; i < earlier; i += kWidth<Acc>) {
        write(scores.at(k, i), select(first_lanes<kWidth<Acc>>(earlier - i), Accumulators<Acc>(kMinusInfinity<Acc>),
                                      load_widened(scores.at(k, i))));
      }
    }
  }
};

}  // namespace jute::kernel
