/// What attention and its gradient share. Scores are kept transposed, with a row for each key and a lane for each
/// query: then softmax never looks across lanes, and keys are multiplied as they lie.
#pragma once

#include "codegen_templates/cpu/exp.h"
#include "codegen_templates/cpu/heavy/attention/attention_params.h"
#include "codegen_templates/cpu/heavy/few_rows.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

using abi::kKeyBlock;

/// For float64, whose Reals have half the lanes.
JUTE_INLINE Reals<f64> exp(Reals<f64> x) {
  Reals<f64> result;
  jute_exp_f64(reinterpret_cast<f64*>(&result), reinterpret_cast<const f64*>(&x), kWidth<f64>);
  return result;
}

template <class R>
constexpr R kMinusInfinity = -__builtin_inff();

/// What to subtract from scores before exp. A query that has seen no key yet gets weights of 0, not NaN.
template <class V>
JUTE_INLINE V finite_shift(V largest) {
  return largest == kMinusInfinity<Element<V>> ? V{} : largest;
}

template <class R>
JUTE_ROUTINE void scale_row(R* row, Int count, R factor) {
  for (Int i = 0; i < count; i += kWidth<R>) store_reals(row + i, load_reals(row + i, count - i) * factor, count - i);
}

template <class R>
JUTE_ROUTINE bool is_finite(Matrix<const R> matrix, Int rows, Int columns) {
  Reals<R> zeros{};
  for (Int row = 0; row < rows; ++row) {
    for (Int i = 0; i < columns; i += kWidth<R>) zeros += load_reals(matrix.at(row, i), columns - i) * R{0};
  }
  return sum_lanes(zeros) == 0;
}

/// sums += weights * right, but a weight of 0 leaves its row out, even if that holds an infinity or NaN.
template <class R>
JUTE_ROUTINE void add_rows_with_weight(Matrix<R> sums, Matrix<const R> weights, Matrix<const R> right, Int rows,
                                       Int columns, Int depth) {
  for (Int row = 0; row < rows; ++row) {
    for (Int k = 0; k < depth; ++k) {
      const R weight = *weights.at(row, k);
      for (Int i = 0; i < columns && weight != 0; i += kWidth<R>) {
        const Int rest = columns - i;
        const Reals<R> sum = fma(Reals<R>(weight), load_reals(right.at(k, i), rest), load_reals(sums.at(row, i), rest));
        store_reals(sums.at(row, i), sum, rest);
      }
    }
  }
}

template <class R>
struct AttentionOperands {
  const R* query;
  const R* key;
  const R* value;
  const R* mask;
  const R* output;
  const R* statistics;
  const R* upstream;
  R* result;
  abi::AttentionPlan plan;

  JUTE_INLINE Matrix<const R> head_of(const R* operand, const abi::HeadStrides& strides, Int head) const {
    return {operand + (head / plan.heads * strides.batch) + (head % plan.heads * strides.head), strides.row,
            strides.column};
  }

  /// A scratch matrix with a column for each query of a block.
  JUTE_INLINE Matrix<R> by_query(R* place) const { return {place, padded_stride(plan.queries.size)}; }

  JUTE_INLINE bool hides_keys() const { return plan.hides != 0 && (mask != nullptr || plan.causal != 0); }

  /// Where the mask takes the place of the score.
  JUTE_INLINE auto is_filled(Reals<R> bias) const { return bias <= static_cast<R>(plan.highest_fill); }

  JUTE_INLINE void apply_mask(R* scores, const R* biases, Int count) const {
    for (Int i = 0; i < count; i += kWidth<R>) {
      const Reals<R> bias = load_reals(biases + i);
      write(scores + i, is_filled(bias) ? bias : load_reals(scores + i) + bias);
    }
  }

  /// Sets or adds to `sums` the product of `weights`, by key and query, and a row for each of `count` keys.
  [[gnu::noinline]] void add_weighted(Matrix<R> sums, Matrix<R> weights, Matrix<const R> rows, Int queries, Int columns,
                                      Int count, bool accumulate, R* scratch) const {
    if (hides_keys() && !is_finite(rows, count, columns)) {
      if (!accumulate) clear_matrix(sums, queries, columns);
      return add_rows_with_weight<R>(sums, weights.transposed(), rows, queries, columns, count);
    }
    const Strips<R> strips = pack_strips(scratch + plan.strips_place, rows, count, columns);
    multiply<R>({sums, weights.transposed(), strips, queries, columns, count, accumulate});
  }

  /// Sets `scores` to the unmasked ones of one query against `count` keys, with lanes along the keys. `room` takes a
  /// query.
  [[gnu::noinline]] void score_alone(R* scores, R* room, Int head, Int query_number, Int first_key, Int count) const {
    const Matrix<R> scaled{room, 0};
    copy_matrix(scaled, head_of(query, plan.query, head).from(query_number, 0), 1, plan.depth);
    scale_row(room, plan.depth, static_cast<R>(plan.scale));
    clear_matrix(Matrix<R>{scores, 0}, 1, count);
    dot_rows<R>({scores, 0}, scaled, head_of(key, plan.key, head).from(first_key, 0).transposed(), 1, count,
                plan.depth);
  }

  /// One past the last key that any of `queries` sees.
  JUTE_INLINE Int keys_seen(Range queries) const {
    return plan.causal != 0 ? min(queries.end, plan.keys.extent) : plan.keys.extent;
  }

  /// The transpose of `count` rows, times `factor`, with zeros to the end of the last vector.
  [[gnu::noinline]] Strips<R> transpose_rows(R* place, Matrix<const R> rows, Int count, Int depth, R factor) const {
    const Matrix<R> to = by_query(place);
    copy_matrix(to, rows.transposed(), depth, count);
    for (Int k = 0; k < depth; ++k) {
      for (Int i = 0; i < count; i += kWidth<R>) write(to.at(k, i), load_reals(to.at(k, i), count - i) * factor);
    }
    return {place, to.row_stride};
  }

  /// The unmasked scores of `count` keys, against queries that transpose_rows has scaled.
  JUTE_INLINE void score(Matrix<R> scores, Strips<R> scaled, Int head, Range queries, Int first_key, Int count) const {
    multiply<R>({scores, head_of(key, plan.key, head).from(first_key, 0), scaled, count,
                 round_up(queries.size(), kWidth<R>), plan.depth, false});
  }

  /// Masks the scores of `count` keys, and leaves that block of the mask in the scratch.
  [[gnu::noinline]] void mask_scores(Matrix<R> scores, Int head, Range queries, Int first_key, Int count,
                                     R* scratch) const {
    const Int lanes = round_up(queries.size(), kWidth<R>);
    if (mask != nullptr) {
      const Matrix<const R> given = head_of(mask, plan.mask, head).from(queries.begin, first_key).transposed();
      const Matrix<R> biases = by_query(scratch + plan.mask_place);
      const bool is_shared = given.column_stride == 0;
      for (Int k = 0; k < count; ++k) {
        const Reals<R> fill = *given.at(k, 0);
        for (Int i = is_shared ? 0 : lanes - kWidth<R>; i < lanes; i += kWidth<R>) write(biases.at(k, i), fill);
      }
      if (!is_shared) copy_matrix(biases, given, count, queries.size());
      for (Int k = 0; k < count; ++k) apply_mask(scores.at(k, 0), biases.at(k, 0), lanes);
    }
    if (plan.causal == 0) return;
    for (Int k = max(queries.begin + 1 - first_key, 0); k < count; ++k) {
      const Int earlier = first_key + k - queries.begin;
      for (Int i = 0; i < earlier; i += kWidth<R>) {
        write(scores.at(k, i),
              select(first_lanes<kWidth<R>>(earlier - i), Reals<R>(kMinusInfinity<R>), load_reals(scores.at(k, i))));
      }
    }
  }
};

}  // namespace jute::kernel
