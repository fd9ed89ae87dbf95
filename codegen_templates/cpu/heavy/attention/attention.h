/// Attention in one pass over blocks of keys, with a running maximum and sum for each query.
#pragma once

#include "codegen_templates/cpu/heavy/attention/attention_scores.h"

namespace jute::kernel {

template <class Acc>
struct Attention : AttentionOperands<Acc> {
  using V = Accumulators<Acc>;
  using Base = AttentionOperands<Acc>;
  using Base::head_of;
  using Base::params;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    const Range queries = take_part(task, params.queries);
    const Int first_row = (task * params.queries.extent) + queries.begin;
    const Matrix<Acc> outputs = Matrix<Acc>{this->result, params.value_depth}.from(first_row, 0);
    Acc* const largest = scratch + params.statistics_offset;
    Acc* const totals = largest + padded_stride(params.queries.size);
    if (params.mode == abi::AttentionMode::attend) {
      attend(outputs, largest, totals, task, queries, scratch);
    } else {
      attend_one_query(outputs, *largest, *totals, task, queries, scratch);
    }

    Acc* const statistics =
        this->result + (params.all_heads * params.queries.extent * params.value_depth) + (2 * first_row);
    const Acc without_keys = params.hides != 0 ? 0 : __builtin_nanf("");
    for (Int i = 0; i < queries.size(); ++i) {
      const Acc normalizer = totals[i] == 0 ? without_keys : 1 / totals[i];
      scale_row(outputs.at(i, 0), params.value_depth, normalizer);
      statistics[2 * i] = finite_shift(V(largest[i]))[0];
      statistics[(2 * i) + 1] = normalizer * unit();
    }
  }

 private:
  JUTE_INLINE static V larger(V a, V b) { return b > a ? b : a; }

  JUTE_INLINE Acc unit() const { return static_cast<Acc>(params.weight_unit); }

  /// Returns one past the last key that the mask shows to any of `queries`, and at least 1. So padding and the empty
  /// part of a key-value cache cost only a look at the mask.
  [[gnu::noinline]] Int keys_unhidden(Int head, Range queries) const {
    const Int seen = this->keys_seen(queries);
    if (this->mask == nullptr || params.hides == 0) return seen;
    const Matrix<const Acc> mask = head_of(this->mask, params.mask, head);
    const auto hides_all = [](V biases) { return sum_lanes(biases == kMinusInfinity<Acc> ? V{} : V(Acc{1})) == 0; };
    const Int lowest = mask.row_stride == 0 ? queries.end - 1 : queries.begin;
    Int needed = 1;
    for (Int query = queries.end - 1; query >= lowest; --query) {  // The last query usually sees the most.
      Int end = seen;
      while (mask.column_stride == 1 && end > needed && end >= kWidth<Acc> &&
             hides_all(load_widened(mask.at(query, end - kWidth<Acc>)))) {
        end -= kWidth<Acc>;
      }
      while (end > needed && *mask.at(query, end - 1) == kMinusInfinity<Acc>) --end;
      needed = max(needed, end);
    }
    return needed;
  }

  /// Turns the scores of one vector of queries into weights, and updates their running maxima and totals. Returns the
  /// factor by which the earlier weights must be rescaled.
  JUTE_INLINE V weigh(Matrix<Acc> scores, Int keys, Acc* largest, Acc* totals, bool is_first) const {
    const V before = is_first ? V(kMinusInfinity<Acc>) : load_widened(largest);
    V even = before;
    V odd = load_widened(scores.at(keys - 1, 0));
    for (Int k = 0; k + 1 < keys; k += 2) {
      even = larger(even, load_widened(scores.at(k, 0)));
      odd = larger(odd, load_widened(scores.at(k + 1, 0)));
    }
    const V after = larger(even, odd);
    const V shift = finite_shift(after);
    const V factor = unit();
    V total{};
    for (Int k = 0; k < keys; ++k) {
      const V weight = exp(load_widened(scores.at(k, 0)) - shift) * factor;
      write(scores.at(k, 0), weight);
      total += weight;
    }
    const V shrink = exp(before - shift);
    write(largest, after);
    write(totals, is_first ? total : fma(load_widened(totals), shrink, total));
    return shrink;
  }

  JUTE_INLINE void attend(Matrix<Acc> outputs, Acc* largest, Acc* totals, Int head, Range queries, Acc* scratch) const {
    const Strips<Acc> scaled =
        this->transpose_rows(scratch, head_of(this->query, params.query, head).from(queries.begin, 0), queries.size(),
                             params.depth, static_cast<Acc>(params.scale));
    const Matrix<const Acc> values = head_of(this->value, params.value, head);
    const Matrix<Acc> scores = this->by_query(scratch + params.scores_offset);
    const Int end = keys_unhidden(head, queries);
    for (Int first = 0; first < end; first += kKeyBlock) {
      const Int count = min(kKeyBlock, end - first);
      this->score(scores, scaled, head, queries, first, count);
      this->mask_scores(scores, head, queries, first, count, scratch);
      for (Int i = 0; i < queries.size(); i += kWidth<Acc>) {
        Acc shrink[kWidth<Acc>];
        write(shrink, weigh(scores.from(0, i), count, largest + i, totals + i, first == 0));
        for (Int lane = 0; first > 0 && lane < min(kWidth<Acc>, queries.size() - i); ++lane) {
          if (shrink[lane] != 1) scale_row(outputs.at(i + lane, 0), params.value_depth, shrink[lane]);
        }
      }
      this->add_weighted(outputs, scores, values.from(first, 0), queries.size(), params.value_depth, count, first > 0,
                         scratch);
    }
  }

  /// As `attend`, for a single query. Lanes run along the keys.
  JUTE_INLINE void attend_one_query(Matrix<Acc> output, Acc& largest, Acc& total, Int head, Range query,
                                    Acc* scratch) const {
    const Matrix<Acc> scores{scratch + params.scores_offset, 0};
    const Matrix<Acc> biases{scratch + params.mask_offset, 0};
    const Matrix<Acc> part{scratch + params.strips_offset, 0};
    clear_matrix(output, 1, params.value_depth);
    largest = kMinusInfinity<Acc>;
    total = 0;
    const Int end = keys_unhidden(head, query);
    for (Int first = 0; first < end; first += abi::kOneQueryKeyBlock) {
      const Int count = min(abi::kOneQueryKeyBlock, end - first);
      this->score_one_query(scores.data, scratch, head, query.begin, first, count);
      if (this->mask != nullptr) {
        copy_matrix(biases, head_of(this->mask, params.mask, head).from(query.begin, first), 1, count);
        this->apply_mask(scores.data, biases.data, count);
      }
      write(scores.data + count, V(kMinusInfinity<Acc>));

      V after = largest;
      for (Int k = 0; k < count; k += kWidth<Acc>) after = larger(after, load_widened(scores.data + k));
      after = reduce_lanes(after, larger)[0];
      const V shift = finite_shift(after);
      V weights{};
      for (Int k = 0; k < count; k += kWidth<Acc>) {
        const V weight = exp(load_widened(scores.data + k) - shift) * unit();
        write(scores.data + k, weight);
        weights += weight;
      }
      const Acc shrink = exp(largest - shift)[0];
      largest = after[0];
      total = (total * shrink) + sum_lanes(weights);
      scale_row(output.data, params.value_depth, shrink);

      // A hidden key's value may be infinite or NaN. Testing the sum for that is far cheaper than testing the values.
      const Matrix<const Acc> values = head_of(this->value, params.value, head).from(first, 0);
      clear_matrix(part, 1, params.value_depth);
      add_rows<Acc>(part, scores, values, 1, params.value_depth, count);
      if (this->hides_keys() && !is_finite<Acc>(part, 1, params.value_depth)) {
        add_rows_with_weight<Acc>(output, scores, values, 1, params.value_depth, count);
      } else {
        add_row(output.data, part.data, params.value_depth);
      }
    }
  }
};

}  // namespace jute::kernel
