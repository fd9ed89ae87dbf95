/// The gradients of attention. Weights are computed again, block by block, from each query's statistics.
#pragma once

#include "codegen_templates/cpu/heavy/attention/attention_scores.h"

namespace jute::kernel {

template <class R>
struct AttentionGradient : AttentionOperands<R> {
  using V = Reals<R>;
  using Stage = abi::AttentionStage;
  using Base = AttentionOperands<R>;
  using Base::head_of;
  using Base::plan;

  JUTE_INLINE void run(Int task, R* scratch) const {
    const Range keys = take_part(task, plan.keys);
    Int part = 0;
    Int end = plan.queries.parts;
    if (plan.stage == Stage::query_gradient) {
      part = take_digit(task, plan.queries.parts);
      end = part + 1;
    } else {
      clear_matrix(key_gradient(task).from(keys.begin, 0), 1, keys.size() * plan.depth);
      clear_matrix(value_gradient(task).from(keys.begin, 0), 1, keys.size() * plan.value_depth);
    }
    for (; part < end; ++part) add_block(task, part_of(plan.queries, part), keys, scratch);
  }

 private:
  JUTE_INLINE Matrix<R> query_gradient(Int head) const {
    return {this->result + (head * plan.queries.extent * plan.depth), plan.depth};
  }
  JUTE_INLINE Matrix<R> key_gradient(Int head) const {
    return {query_gradient(plan.all_heads).data + (head * plan.keys.extent * plan.depth), plan.depth};
  }
  JUTE_INLINE Matrix<R> value_gradient(Int head) const {
    return {key_gradient(plan.all_heads).data + (head * plan.keys.extent * plan.value_depth), plan.value_depth};
  }

  /// For each query, its two statistics, and the weighted mean of its weights' gradients, which is upstream . output.
  JUTE_INLINE void gather_statistics(R* shifts, R* shares, R* means, Int head, Range queries) const {
    const Matrix<const R> outputs = head_of(this->output, plan.output, head).from(queries.begin, 0);
    const Matrix<const R> upstreams = head_of(this->upstream, plan.upstream, head).from(queries.begin, 0);
    const Matrix<const R> stored = head_of(this->statistics, plan.statistics, head).from(queries.begin, 0);
    write(shifts + (queries.size() & -kWidth<R>), V{});
    write(shares + (queries.size() & -kWidth<R>), V{});
    write(means + (queries.size() & -kWidth<R>), V{});
    for (Int i = 0; i < queries.size(); ++i) {
      V dot{};
      for (Int e = 0; e < plan.value_depth; e += kWidth<R>) {
        const Int rest = plan.value_depth - e;
        dot = fma(load_reals(outputs.at(i, e), rest), load_reals(upstreams.at(i, e), rest), dot);
      }
      means[i] = sum_lanes(dot);
      shifts[i] = *stored.at(i, 0);
      shares[i] = *stored.at(i, 1);
    }
  }

  /// Few queries' scores are summed in another order. These must have the same bits, or a huge one would miss its
  /// shift.
  JUTE_INLINE void score_each_alone(Matrix<R> scores, Int head, Range queries, Int first_key, Int count,
                                    R* scratch) const {
    const Matrix<R> row{scratch + plan.score_gradients_place, 0};
    clear_matrix(scores, count, kWidth<R>);
    for (Int i = 0; i < queries.size(); ++i) {
      this->score_alone(row.data, scratch + plan.strips_place, head, queries.begin + i, first_key, count);
      for (Int k = 0; k < count; ++k) *scores.at(k, i) = row.data[k];
    }
  }

  JUTE_INLINE void add_block(Int head, Range queries, Range keys, R* scratch) const {
    const Int end = min(keys.end, this->keys_seen(queries));
    if (keys.begin >= end) return;
    const Int rows = queries.size();
    const Int lanes = round_up(rows, kWidth<R>);
    const auto scale = static_cast<R>(plan.scale);
    const Matrix<const R> own_queries = head_of(this->query, plan.query, head).from(queries.begin, 0);
    const Matrix<const R> upstreams = head_of(this->upstream, plan.upstream, head).from(queries.begin, 0);
    const Strips<R> scaled = this->transpose_rows(scratch, own_queries, rows, plan.depth, scale);
    const Strips<R> turned = this->transpose_rows(scratch + plan.upstream_place, upstreams, rows, plan.value_depth, 1);
    const Strips<R> query_strips = pack_strips(scratch + plan.query_strips_place, own_queries, rows, plan.depth);
    const Strips<R> upstream_strips =
        pack_strips(scratch + plan.upstream_strips_place, upstreams, rows, plan.value_depth);
    R* const shifts = scratch + plan.statistics_place;
    R* const shares = shifts + padded_stride(plan.queries.size + kWidth<R>);
    R* const means = shares + padded_stride(plan.queries.size + kWidth<R>);
    gather_statistics(shifts, shares, means, head, queries);

    const Matrix<R> weights = this->by_query(scratch + plan.scores_place);
    const Matrix<R> slopes = this->by_query(scratch + plan.score_gradients_place);
    const Matrix<R> biases = this->by_query(scratch + plan.mask_place);
    const bool hides_keys = this->hides_keys();
    const bool fills = this->mask != nullptr && !hides_keys;
    for (Int first = keys.begin; first < end; first += kKeyBlock) {
      const Int count = min(kKeyBlock, end - first);
      if (plan.has_few_queries != 0) {
        score_each_alone(weights, head, queries, first, count, scratch);
      } else {
        this->score(weights, scaled, head, queries, first, count);
      }
      this->mask_scores(weights, head, queries, first, count, scratch);
      multiply<R>({slopes, head_of(this->value, plan.value, head).from(first, 0), turned, count, lanes,
                   plan.value_depth, false});
      for (Int i = 0; i < lanes; i += kWidth<R>) {
        const V shift = load_reals(shifts + i);
        const V share = load_reals(shares + i);
        const V mean = load_reals(means + i);
        for (Int k = 0; k < count; ++k) {
          const V score = load_reals(weights.at(k, i));
          V weight = exp(score - shift) * share;
          V slope = (load_reals(slopes.at(k, i)) - mean) * scale * weight;
          if (hides_keys) {
            weight = score == kMinusInfinity<R> ? V{} : weight;
            slope = score == kMinusInfinity<R> ? V{} : slope;
          }
          if (fills) slope = this->is_filled(load_reals(biases.at(k, i))) ? V{} : slope;
          write(weights.at(k, i), weight);
          write(slopes.at(k, i), slope);
        }
      }
      if (plan.stage != Stage::query_gradient) {
        multiply<R>(
            {value_gradient(head).from(first, 0), weights, upstream_strips, count, plan.value_depth, rows, true});
        multiply<R>({key_gradient(head).from(first, 0), slopes, query_strips, count, plan.depth, rows, true});
      }
      if (plan.stage != Stage::key_and_value_gradients) {
        this->add_weighted(query_gradient(head).from(queries.begin, 0), slopes,
                           head_of(this->key, plan.key, head).from(first, 0), rows, plan.depth, count, first > 0,
                           scratch);
      }
    }
  }
};

}  // namespace jute::kernel
