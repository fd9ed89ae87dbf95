/// The gradients of attention. Weights are computed again from each query's statistics, once for the queries' gradient
/// and once for the keys' and values'. That takes no atomics, so every run gives the same bits.
#pragma once

#include "codegen_templates/cuda/heavy/attention_tiles.cuh"

namespace jute::kernel::heavy {

template <class Acc, int kColumns>
struct AttentionGradient {
  using Tiles = AttentionTiles<Acc, kColumns>;
  using Scores = typename Tiles::Scores;

  const Acc* own_scoring;
  const Acc* other_scoring;
  const Acc* own_weighing;
  const Acc* other_weighing;
  const Acc* mask;
  const Acc* statistics;
  Acc* means;
  Acc* scoring_gradient;
  Acc* weighing_gradient;
  AttentionGradientParams params;

  /// Computes dot(upstream, output). A warp takes one query.
  JUTE_INLINE void find_mean() const {
    Int task = warp_task();
    const Int query = take_digit(task, params.queries);
    if (task >= params.all_heads) return;
    const Head head(task, params.heads);
    const Acc* upstream = head.of(own_weighing, params.own_weighing) + (query * params.own_weighing.row);
    const Acc* output = head.of(other_weighing, params.other_weighing) + (query * params.other_weighing.row);
    Acc sum = 0;
    for (Int i = lane(); i < params.value_depth; i += kWarp) sum = multiply_add(upstream[i], output[i], sum);
    sum = reduce_threads(sum, 1, kWarp, Add{});
    if (lane() == 0) means[warp_task()] = sum;
  }

  /// Sums the gradients of one tile of the own side, over all tiles of the other side.
  JUTE_INLINE void add_tiles() const {
    const bool owns_keys = params.mode == GradientMode::keys;
    Int task = blockIdx.x;
    const Range columns = take_part(task, params.columns);
    const Range own = take_part(task, params.own);
    const Head head(task, params.heads);
    const Range scoring_columns{0, columns.begin, minimum(columns.end, params.depth)};
    const Range weighing_columns{0, columns.begin, minimum(columns.end, owns_keys ? params.value_depth : 0)};
    const Int begin = params.causal != 0 && owns_keys ? own.begin : 0;
    const Int end = params.causal != 0 && !owns_keys ? minimum(own.end, params.others) : params.others;

    typename Tiles::Sums of_scoring, of_weighing;
#pragma unroll 1
    for (Int first = begin; first < end; first += kAttentionTile) {
      const Int last = minimum(first + kAttentionTile, end);
      const Rows<Acc> scoring{head.of(other_scoring, params.other_scoring), params.other_scoring.row, first, last};
      const Rows<Acc> weighing{head.of(other_weighing, params.other_weighing), params.other_weighing.row, first, last};
      const Visible visible(own, first, last, int(owns_keys ? -params.causal : params.causal));
      // `corner` is the query of the thread's first score. The query of score (i, j) comes query_offset(i, j) after it.
      const Int corner = owns_keys ? first + Scores::column(0) : own.begin + Scores::row(0);
      const auto query_offset = [&](int i, int j) { return owns_keys ? j : i; };

      Scores weights =
          Tiles::dots({head.of(own_scoring, params.own_scoring), params.own_scoring.row, own.begin, own.end}, scoring,
                      params.depth);
      const u32 filled = Tiles::finish_scores(weights, Acc(params.scale), Acc(params.highest_fill), visible, mask,
                                              params.mask, head, own.begin, first);
      const Acc* own_statistics = head.of(statistics, params.statistics) + (corner * params.statistics.row);
      visible.each(weights, [&](int i, int j, bool counts) {
        Acc& weight = weights.sums[i][j];
        const Acc* pair = own_statistics + (query_offset(i, j) * params.statistics.row);
        weight = counts ? exp(weight - pair[0]) * pair[1] : Acc{0};
      });
      if (weighing_columns.begin < weighing_columns.end) {
        Tiles::add_weighted(of_weighing, weights, weighing, weighing_columns, own.end - own.begin, false);
      }

      const Scores of_weights =
          Tiles::dots({head.of(own_weighing, params.own_weighing), params.own_weighing.row, own.begin, own.end},
                      weighing, params.value_depth);
      const Acc* own_means = means + (task * params.queries.size) + corner;
      visible.each(weights, [&](int i, int j, bool counts) {
        Acc& score_gradient = weights.sums[i][j];
        const bool passes = counts && (filled & Tiles::bit_of(i, j)) == 0;
        score_gradient =
            passes ? score_gradient * ((of_weights.sums[i][j] - own_means[query_offset(i, j)]) * Acc(params.scale))
                   : Acc{0};
      });
      if (scoring_columns.begin < scoring_columns.end) {
        Tiles::add_weighted(of_scoring, weights, scoring, scoring_columns, own.end - own.begin,
                            params.hides_keys != 0 && !owns_keys);
      }
    }
    const Int first_row = task * params.own.extent;
    Tiles::store(scoring_gradient + (first_row * params.depth), params.depth, of_scoring, own, scoring_columns);
    Tiles::store(weighing_gradient + (first_row * params.value_depth), params.value_depth, of_weighing, own,
                 weighing_columns);
  }

  JUTE_INLINE void run() const {
    if (params.mode == GradientMode::means) {
      find_mean();
    } else {
      add_tiles();
    }
  }
};

}  // namespace jute::kernel::heavy
