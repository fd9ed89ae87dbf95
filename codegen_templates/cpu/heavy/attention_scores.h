/// What attention and its gradient share. Scores are kept transposed, with a row for each key and a lane for each
/// query: then softmax never looks across lanes, and keys are multiplied as they lie.
#pragma once

#include "codegen_templates/cpu/exp.h"
#include "codegen_templates/cpu/heavy/attention_plan.h"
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

/// What to subtract from scores before exp. A query that sees no key gets weights of 0, not NaN.
template <class V>
JUTE_INLINE V finite_shift(V largest) {
  return largest == kMinusInfinity<Element<V>> ? V{} : largest;
}

template <class R>
JUTE_ROUTINE void scale_row(R* row, Int count, R factor) {
  for (Int i = 0; i < count; i += kWidth<R>) store_reals(row + i, load_reals(row + i, count - i) * factor, count - i);
}

template <class R>
struct AttentionOperands {
  const R* query;
  const R* key;
  const R* value;
  const R* mask;
  const R* output;
  const R* log_sum;
  const R* upstream;
  R* result;
  abi::AttentionPlan plan;

  JUTE_INLINE Matrix<const R> head_of(const R* operand, const abi::HeadStrides& strides, Int head) const {
    return {operand + (head / plan.heads * strides.batch) + (head % plan.heads * strides.head), strides.row,
            strides.column};
  }

  /// A scratch matrix with a column for each query of a block.
  JUTE_INLINE Matrix<R> by_query(R* place) const { return {place, padded_stride(plan.queries.size)}; }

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

  /// The masked scores of `count` keys, against queries that transpose_rows has scaled.
  [[gnu::noinline]] void score(Matrix<R> scores, Strips<R> scaled, Int head, Range queries, Int first_key,
                               Int count) const {
    const Int lanes = round_up(queries.size(), kWidth<R>);
    if (mask != nullptr) {
      const Matrix<const R> bias = head_of(mask, plan.mask, head).from(queries.begin, first_key).transposed();
      const bool is_shared = bias.column_stride == 0;
      for (Int k = 0; k < count; ++k) {
        const Reals<R> fill = *bias.at(k, 0);
        for (Int i = is_shared ? 0 : lanes - kWidth<R>; i < lanes; i += kWidth<R>) write(scores.at(k, i), fill);
      }
      if (!is_shared) copy_matrix(scores, bias, count, queries.size());
    }
    multiply<R>(
        {scores, head_of(key, plan.key, head).from(first_key, 0), scaled, count, lanes, plan.depth, mask != nullptr});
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
