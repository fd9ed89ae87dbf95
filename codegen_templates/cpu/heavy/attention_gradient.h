/// The gradients of attention. Weights are computed again, block by block, from each query's log-sum-exp.
#pragma once

#include "codegen_templates/cpu/heavy/attention_scores.h"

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

  /// For each query, its log-sum-exp, and the weighted mean of its weights' gradients, which is upstream . output.
  JUTE_INLINE void gather_statistics(R* log_sums, R* means, Int head, Range queries) const {
    const Matrix<const R> outputs = head_of(this->output, plan.output, head).from(queries.begin, 0);
    const Matrix<const R> upstreams = head_of(this->upstream, plan.upstream, head).from(queries.begin, 0);
    const Matrix<const R> stored = head_of(this->log_sum, plan.log_sum, head).from(queries.begin, 0);
    write(log_sums + (queries.size() & -kWidth<R>), V{});
    write(means + (queries.size() & -kWidth<R>), V{});
    for (Int i = 0; i < queries.size(); ++i) {
      V dot{};
      for (Int e = 0; e < plan.value_depth; e += kWidth<R>) {
        const Int rest = plan.value_depth - e;
        dot = fma(load_reals(outputs.at(i, e), rest), load_reals(upstreams.at(i, e), rest), dot);
      }
      means[i] = sum_lanes(dot);
      log_sums[i] = *stored.at(i, 0);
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
    R* const log_sums = scratch + plan.statistics_place;
    R* const means = log_sums + padded_stride(plan.queries.size + kWidth<R>);
    gather_statistics(log_sums, means, head, queries);

    const Matrix<R> weights = this->by_query(scratch + plan.scores_place);
    const Matrix<R> slopes = this->by_query(scratch + plan.score_gradients_place);
    for (Int first = keys.begin; first < end; first += kKeyBlock) {
      const Int count = min(kKeyBlock, end - first);
      this->score(weights, scaled, head, queries, first, count);
      multiply<R>({slopes, head_of(this->value, plan.value, head).from(first, 0), turned, count, lanes,
                   plan.value_depth, false});
      for (Int i = 0; i < lanes; i += kWidth<R>) {
        const V shift = finite_shift(load_reals(log_sums + i));
        const V mean = load_reals(means + i);
        for (Int k = 0; k < count; ++k) {
          const V weight = exp(load_reals(weights.at(k, i)) - shift);
          write(weights.at(k, i), weight);
          write(slopes.at(k, i), (load_reals(slopes.at(k, i)) - mean) * scale * weight);
        }
      }
      if (plan.stage != Stage::query_gradient) {
        multiply<R>(
            {value_gradient(head).from(first, 0), weights, upstream_strips, count, plan.value_depth, rows, true});
        multiply<R>({key_gradient(head).from(first, 0), slopes, query_strips, count, plan.depth, rows, true});
      }
      if (plan.stage != Stage::key_and_value_gradients) {
        const Strips<R> key_strips = pack_strips(scratch + plan.strips_place,
                                                 head_of(this->key, plan.key, head).from(first, 0), count, plan.depth);
        multiply<R>({query_gradient(head).from(queries.begin, 0), slopes.transposed(), key_strips, rows, plan.depth,
                     count, first > 0});
      }
    }
  }
};

}  // namespace jute::kernel
