/// The gradients of attention. Weights are computed again, block by block, from each query's statistics.
#pragma once

#include "codegen_templates/cpu/heavy/attention/attention_scores.h"

namespace jute::kernel {

template <class Acc>
struct AttentionGradient : AttentionOperands<Acc> {
  using V = Accumulators<Acc>;
  using Mode = abi::AttentionMode;
  using Base = AttentionOperands<Acc>;
  using Base::head_of;
  using Base::params;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    const Range keys = take_part(task, params.keys);
    Int part = 0;
    Int end = params.queries.parts;
    if (params.mode == Mode::query_gradient) {
      part = take_digit(task, params.queries.parts);
      end = part + 1;
    } else {
      clear_matrix(key_gradient(task).from(keys.begin, 0), 1, keys.size() * params.depth);
      clear_matrix(value_gradient(task).from(keys.begin, 0), 1, keys.size() * params.value_depth);
    }
    for (; part < end; ++part) add_block(task, part_of(params.queries, part), keys, scratch);
  }

 private:
  // The result holds the gradients of the queries, the keys and the values, one after the other.
  JUTE_INLINE Matrix<Acc> query_gradient(Int head) const {
    return {this->result + (head * params.queries.extent * params.depth), params.depth};
  }
  JUTE_INLINE Matrix<Acc> key_gradient(Int head) const {
    return {query_gradient(params.all_heads).data + (head * params.keys.extent * params.depth), params.depth};
  }
  JUTE_INLINE Matrix<Acc> value_gradient(Int head) const {
    return {key_gradient(params.all_heads).data + (head * params.keys.extent * params.value_depth), params.value_depth};
  }

  /// Lists each query's two statistics, and the weighted mean of its weights' gradients, which is dot(upstream,
  /// output).
  JUTE_INLINE void gather_statistics(Acc* shifts, Acc* normalizers, Acc* means, Int head, Range queries) const {
    const Matrix<const Acc> outputs = head_of(this->output, params.output, head).from(queries.begin, 0);
    const Matrix<const Acc> upstreams = head_of(this->upstream, params.upstream, head).from(queries.begin, 0);
    const Matrix<const Acc> stored = head_of(this->statistics, params.statistics, head).from(queries.begin, 0);
    write(shifts + (queries.size() & -kWidth<Acc>), V{});
    write(normalizers + (queries.size() & -kWidth<Acc>), V{});
    write(means + (queries.size() & -kWidth<Acc>), V{});
    for (Int i = 0; i < queries.size(); ++i) {
      V dot{};
      for (Int e = 0; e < params.value_depth; e += kWidth<Acc>) {
        const Int rest = params.value_depth - e;
        dot = fma(load_widened(outputs.at(i, e), rest), load_widened(upstreams.at(i, e), rest), dot);
      }
      means[i] = sum_lanes(dot);
      shifts[i] = *stored.at(i, 0);
      normalizers[i] = *stored.at(i, 1);
    }
  }

  /// Scores few queries one at a time, as the forward pass did. Summing in another order would change a score's last
  /// bits, and for a huge score exp(score - shift) would then be far off.
  JUTE_INLINE void score_each_query(Matrix<Acc> scores, Int head, Range queries, Int first_key, Int count,
                                    Acc* scratch) const {
    const Matrix<Acc> row{scratch + params.score_gradients_offset, 0};
    clear_matrix(scores, count, kWidth<Acc>);
    for (Int i = 0; i < queries.size(); ++i) {
      this->score_one_query(row.data, scratch + params.strips_offset, head, queries.begin + i, first_key, count);
      for (Int k = 0; k < count; ++k) *scores.at(k, i) = row.data[k];
    }
  }

  /// Adds the contribution of one block of queries and a range of keys to the gradients.
  JUTE_INLINE void add_block(Int head, Range queries, Range keys, Acc* scratch) const {
    const Int end = min(keys.end, this->keys_seen(queries));
    if (keys.begin >= end) return;
    const Int rows = queries.size();
    const Int lanes = round_up(rows, kWidth<Acc>);
    const auto scale = static_cast<Acc>(params.scale);
    const Matrix<const Acc> own_queries = head_of(this->query, params.query, head).from(queries.begin, 0);
    const Matrix<const Acc> upstreams = head_of(this->upstream, params.upstream, head).from(queries.begin, 0);
    const Strips<Acc> scaled = this->transpose_rows(scratch, own_queries, rows, params.depth, scale);
    const Strips<Acc> transposed_upstreams =
        this->transpose_rows(scratch + params.upstream_offset, upstreams, rows, params.value_depth, 1);
    const Strips<Acc> query_strips = pack_strips(scratch + params.query_strips_offset, own_queries, rows, params.depth);
    const Strips<Acc> upstream_strips =
        pack_strips(scratch + params.upstream_strips_offset, upstreams, rows, params.value_depth);
    Acc* const shifts = scratch + params.statistics_offset;
    Acc* const normalizers = shifts + padded_stride(params.queries.size + kWidth<Acc>);
    Acc* const means = normalizers + padded_stride(params.queries.size + kWidth<Acc>);
    gather_statistics(shifts, normalizers, means, head, queries);

    const Matrix<Acc> weights = this->by_query(scratch + params.scores_offset);
    const Matrix<Acc> score_gradients = this->by_query(scratch + params.score_gradients_offset);
    const Matrix<Acc> biases = this->by_query(scratch + params.mask_offset);
    const bool hides_keys = this->hides_keys();
    const bool fills = this->mask != nullptr && !hides_keys;
    for (Int first = keys.begin; first < end; first += kKeyBlock) {
      const Int count = min(kKeyBlock, end - first);
      if (params.has_few_queries != 0) {
        score_each_query(weights, head, queries, first, count, scratch);
      } else {
        this->score(weights, scaled, head, queries, first, count);
      }
      this->mask_scores(weights, head, queries, first, count, scratch);
      multiply<Acc>({score_gradients, head_of(this->value, params.value, head).from(first, 0), transposed_upstreams,
                     count, lanes, params.value_depth, false});
      for (Int i = 0; i < lanes; i += kWidth<Acc>) {
        const V shift = load_widened(shifts + i);
        const V normalizer = load_widened(normalizers + i);
        const V mean = load_widened(means + i);
        for (Int k = 0; k < count; ++k) {
          const V score = load_widened(weights.at(k, i));
          V weight = exp(score - shift) * normalizer;
          V score_gradient = (load_widened(score_gradients.at(k, i)) - mean) * scale * weight;
          if (hides_keys) {
            weight = score == kMinusInfinity<Acc> ? V{} : weight;
            score_gradient = score == kMinusInfinity<Acc> ? V{} : score_gradient;
          }
          if (fills) score_gradient = this->is_filled(load_widened(biases.at(k, i))) ? V{} : score_gradient;
          write(weights.at(k, i), weight);
          write(score_gradients.at(k, i), score_gradient);
        }
      }
      if (params.mode != Mode::query_gradient) {
        multiply<Acc>(
            {value_gradient(head).from(first, 0), weights, upstream_strips, count, params.value_depth, rows, true});
        multiply<Acc>(
            {key_gradient(head).from(first, 0), score_gradients, query_strips, count, params.depth, rows, true});
      }
      if (params.mode != Mode::key_and_value_gradients) {
        this->add_weighted(query_gradient(head).from(queries.begin, 0), score_gradients,
                           head_of(this->key, params.key, head).from(first, 0), rows, params.depth, count, first > 0,
                           scratch);
      }
    }
  }
};

}  // namespace jute::kernel
