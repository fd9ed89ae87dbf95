/// Attention in one pass over blocks of keys, with a running maximum and sum for each query.
#pragma once

#include "codegen_templates/cpu/heavy/attention/attention_scores.h"

namespace jute::kernel {

template <class R>
struct Attention : AttentionOperands<R> {
  using V = Reals<R>;
  using Base = AttentionOperands<R>;
  using Base::head_of;
  using Base::plan;

  JUTE_INLINE void run(Int task, R* scratch) const {
    const Range queries = take_part(task, plan.queries);
    const Int first_row = (task * plan.queries.extent) + queries.begin;
    const Matrix<R> outputs = Matrix<R>{this->result, plan.value_depth}.from(first_row, 0);
    R* const largest = scratch + plan.statistics_place;
    R* const totals = largest + padded_stride(plan.queries.size);
    if (plan.stage == abi::AttentionStage::attend) {
      attend(outputs, largest, totals, task, queries, scratch);
    } else {
      attend_alone(outputs, *largest, *totals, task, queries, scratch);
    }

    R* const statistics = this->result + (plan.all_heads * plan.queries.extent * plan.value_depth) + (2 * first_row);
    const R without_keys = plan.hides != 0 ? 0 : __builtin_nanf("");
    for (Int i = 0; i < queries.size(); ++i) {
      const R share = totals[i] == 0 ? without_keys : 1 / totals[i];
      scale_row(outputs.at(i, 0), plan.value_depth, share);
      statistics[2 * i] = finite_shift(V(largest[i]))[0];
      statistics[(2 * i) + 1] = share * unit();
    }
  }

 private:
  JUTE_INLINE static V larger(V a, V b) { return b > a ? b : a; }

  JUTE_INLINE R unit() const { return static_cast<R>(plan.weight_unit); }

  /// Turns a vector's width of scores into weights. Returns the factor by which earlier weights have shrunk.
  JUTE_INLINE V weigh(Matrix<R> scores, Int keys, R* largest, R* totals, bool is_first) const {
    const V before = is_first ? V(kMinusInfinity<R>) : load_reals(largest);
    V even = before;
    V odd = load_reals(scores.at(keys - 1, 0));
    for (Int k = 0; k + 1 < keys; k += 2) {
      even = larger(even, load_reals(scores.at(k, 0)));
      odd = larger(odd, load_reals(scores.at(k + 1, 0)));
    }
    const V after = larger(even, odd);
    const V shift = finite_shift(after);
    const V factor = unit();
    V total{};
    for (Int k = 0; k < keys; ++k) {
      const V weight = exp(load_reals(scores.at(k, 0)) - shift) * factor;
      write(scores.at(k, 0), weight);
      total += weight;
    }
    const V shrink = exp(before - shift);
    write(largest, after);
    write(totals, is_first ? total : fma(load_reals(totals), shrink, total));
    return shrink;
  }

  JUTE_INLINE void attend(Matrix<R> outputs, R* largest, R* totals, Int head, Range queries, R* scratch) const {
    const Strips<R> scaled =
        this->transpose_rows(scratch, head_of(this->query, plan.query, head).from(queries.begin, 0), queries.size(),
                             plan.depth, static_cast<R>(plan.scale));
    const Matrix<const R> values = head_of(this->value, plan.value, head);
    const Matrix<R> scores = this->by_query(scratch + plan.scores_place);
    const Int end = this->keys_seen(queries);
    for (Int first = 0; first < end; first += kKeyBlock) {
      const Int count = min(kKeyBlock, end - first);
      this->score(scores, scaled, head, queries, first, count);
      this->mask_scores(scores, head, queries, first, count, scratch);
      for (Int i = 0; i < queries.size(); i += kWidth<R>) {
        R shrink[kWidth<R>];
        write(shrink, weigh(scores.from(0, i), count, largest + i, totals + i, first == 0));
        for (Int lane = 0; first > 0 && lane < min(kWidth<R>, queries.size() - i); ++lane) {
          if (shrink[lane] != 1) scale_row(outputs.at(i + lane, 0), plan.value_depth, shrink[lane]);
        }
      }
      this->add_weighted(outputs, scores, values.from(first, 0), queries.size(), plan.value_depth, count, first > 0,
                         scratch);
    }
  }

  /// Lanes run along the keys instead.
  JUTE_INLINE void attend_alone(Matrix<R> output, R& largest, R& total, Int head, Range query, R* scratch) const {
    const Matrix<R> scores{scratch + plan.scores_place, 0};
    const Matrix<R> biases{scratch + plan.mask_place, 0};
    const Matrix<R> part{scratch + plan.strips_place, 0};
    clear_matrix(output, 1, plan.value_depth);
    largest = kMinusInfinity<R>;
    total = 0;
    const Int end = this->keys_seen(query);
    for (Int first = 0; first < end; first += abi::kLoneQueryKeyBlock) {
      const Int count = min(abi::kLoneQueryKeyBlock, end - first);
      this->score_alone(scores.data, scratch, head, query.begin, first, count);
      if (this->mask != nullptr) {
        copy_matrix(biases, head_of(this->mask, plan.mask, head).from(query.begin, first), 1, count);
        this->apply_mask(scores.data, biases.data, count);
      }
      write(scores.data + count, V(kMinusInfinity<R>));

      V after = largest;
      for (Int k = 0; k < count; k += kWidth<R>) after = larger(after, load_reals(scores.data + k));
      after = fold_lanes(after, larger)[0];
      const V shift = finite_shift(after);
      V weights{};
      for (Int k = 0; k < count; k += kWidth<R>) {
        const V weight = exp(load_reals(scores.data + k) - shift) * unit();
        write(scores.data + k, weight);
        weights += weight;
      }
      const R shrink = exp(largest - shift)[0];
      largest = after[0];
      total = (total * shrink) + sum_lanes(weights);
      scale_row(output.data, plan.value_depth, shrink);

      // Testing the sum is far cheaper than testing the values.
      const Matrix<const R> values = head_of(this->value, plan.value, head).from(first, 0);
      clear_matrix(part, 1, plan.value_depth);
      add_rows<R>(part, scores, values, 1, plan.value_depth, count);
      if (this->hides_keys() && !is_finite<R>(part, 1, plan.value_depth)) {
        add_rows_with_weight<R>(output, scores, values, 1, plan.value_depth, count);
      } else {
        add_row(output.data, part.data, plan.value_depth);
      }
    }
  }
};

}  // namespace jute::kernel
