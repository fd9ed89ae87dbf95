/// The gradients of attention. Weights are computed again from each query's statistics, once for the queries' gradient
/// and once for the keys' and values'. That takes no atomics, so every run gives the same bits.
#pragma once

#include "codegen_templates/cuda/heavy/attention_plain_tiles.cuh"
#include "codegen_templates/cuda/heavy/attention_tensor_tiles.cuh"

namespace jute::kernel::heavy {

template <class Tiles>
struct AttentionGradient {
  using T = typename Tiles::Element;
  using Acc = typename Tiles::Acc;
  using Scores = typename Tiles::Scores;

  const T* own_scoring;
  const T* other_scoring;
  const T* own_weighing;
  const T* other_weighing;
  const Acc* mask;
  const QuerySummary<Acc>* summaries;
  T* scoring_gradient;
  T* weighing_gradient;
  AttentionGradientParams params;

  /// The part of one gradient that a block computes.
  struct Part {
    T* matrix;
    Int width;
    Range columns;

    JUTE_INLINE Part(T* gradient, Int first_row, Int width, const Range& cut)
        : matrix(gradient + (first_row * width)), width(width), columns{0, cut.begin, minimum(cut.end, width)} {}

    JUTE_INLINE bool exists() const { return columns.begin < columns.end; }

    /// Whether the thread finds only finite values in its share of `rows`.
    JUTE_INLINE bool is_finite(const Range& rows) const {
      Patch<T, Tiles::kRows, Tiles::kColumns> patch;
      patch.load({matrix + columns.begin, width, columns.end - columns.begin}, rows.begin, rows.end);
      return patch.is_finite();
    }
  };

  /// Sums the gradients of one tile of the own side, over all tiles of the other side.
  template <bool kOwnsKeys>
  JUTE_INLINE void add_tiles() const {
    Int task = blockIdx.x;
    const Range columns = Tiles::take_columns(task, params.columns);
    const Range own = take_part(task, params.own);
    const Part scoring(scoring_gradient, task * params.own.extent, params.depth, columns);
    const Part weighing(weighing_gradient, task * params.own.extent, kOwnsKeys ? params.value_depth : 0, columns);
    if constexpr (sizeof(T) == 2) {
      if (params.repairs != 0 && __syncthreads_or(!scoring.is_finite(own) || !weighing.is_finite(own)) == 0) return;
    }

    const Head head(task, params.heads);
    const Mask<Acc> own_mask(mask, params.mask, head, params.highest_fill);
    const Range others{0, params.causal != 0 && kOwnsKeys ? own.begin : 0,
                       params.causal != 0 && !kOwnsKeys ? minimum(own.end, params.others) : params.others};
    Tiles tiles({{{head.of(own_scoring, params.own_scoring), params.own_scoring.row, params.depth},
                  {head.of(own_weighing, params.own_weighing), params.own_weighing.row, params.value_depth}},
                 {{head.of(other_scoring, params.other_scoring), params.other_scoring.row, params.depth},
                  {head.of(other_weighing, params.other_weighing), params.other_weighing.row, params.value_depth}}},
                own, others);
    typename Tiles::Sums of_scoring, of_weighing;
#pragma unroll 1
    for (Int first = others.begin; first < others.end; first += Tiles::kOthers) {
      const Range tile{0, first, minimum(first + Tiles::kOthers, others.end)};
      const Visible visible(own, tile, int(kOwnsKeys ? -params.causal : params.causal));
      if (!tiles.advance(tile, visible)) continue;
      // A score past the last query reads that query's summary, and is hidden.
      const Range& queries = kOwnsKeys ? tile : own;
      const QuerySummary<Acc>* known =
          summaries + (task * (kOwnsKeys ? params.others : params.own.extent)) + queries.begin;
      const int last = int(queries.end - queries.begin) - 1;
      const auto summary = [&](int i, int j) {
        return known + minimum(kOwnsKeys ? Scores::column(j) : Scores::row(i), last);
      };

      Scores weights = tiles.dots(kScoring);
      const u32 hidden = visible.hidden<Scores>();
      const u32 filled = finish_scores(weights, Acc(params.scale), hidden, own_mask, own, tile);
      Scores::each([&](int i, int j) {
        weights.sums[i][j] = Tiles::exponential(weights.sums[i][j] - summary(i, j)->shift) * summary(i, j)->normalizer;
      });
      if (kOwnsKeys && weighing.exists()) {
        replace(weights, hidden, Acc{0});
        tiles.add_weighted(of_weighing, weights, kWeighing, weighing.columns, false);
      }

      const Scores of_weights = tiles.dots(kWeighing);
      Scores& of_scores = weights;
      Scores::each([&](int i, int j) {
        of_scores.sums[i][j] *= (of_weights.sums[i][j] - summary(i, j)->mean) * Acc(params.scale);
      });
      replace(of_scores, hidden | filled, Acc{0});
      if (scoring.exists()) {
        tiles.add_weighted(of_scoring, of_scores, kScoring, scoring.columns, params.hides_keys != 0 && !kOwnsKeys);
      }
    }
    store_sums(scoring.matrix, scoring.width, of_scoring, own, scoring.columns);
    if (kOwnsKeys) store_sums(weighing.matrix, weighing.width, of_weighing, own, weighing.columns);
  }

  JUTE_INLINE void run() const {
    if (params.owns_keys != 0) {
      add_tiles<true>();
    } else {
      add_tiles<false>();
    }
  }
};

}  // namespace jute::kernel::heavy
