/// The gradients of attention. Weights are computed again from each query's statistics, once for the queries' gradient
/// and once for the keys' and values'. That takes no atomics, so every run gives the same bits.
#pragma once

#include "codegen_templates/cuda/heavy/attention_tiles.cuh"

namespace jute::kernel::heavy {

template <class R, int kColumns>
struct AttentionGradient {
  using Tiles = AttentionTiles<R, kColumns>;
  using Scores = typename Tiles::Scores;

  const R* own_scoring;
  const R* other_scoring;
  const R* own_weighing;
  const R* other_weighing;
  const R* mask;
  const R* statistics;
  R* means;
  R* scoring_gradient;
  R* weighing_gradient;
  AttentionGradientPlan plan;

  /// A warp takes one query.
  JUTE_INLINE void find_mean() const {
    Int task = warp_task();
    const Int query = take_digit(task, plan.queries);
    if (task >= plan.all_heads) return;
    const Head head(task, plan.heads);
    const R* upstream = head.of(own_weighing, plan.own_weighing) + (query * plan.own_weighing.row);
    const R* output = head.of(other_weighing, plan.other_weighing) + (query * plan.other_weighing.row);
    R sum = 0;
    for (Int i = lane(); i < plan.value_depth; i += kWarp) sum = multiply_add(upstream[i], output[i], sum);
    sum = fold_threads(sum, 1, kWarp, Add{});
    if (lane() == 0) means[warp_task()] = sum;
  }

  JUTE_INLINE void add_tiles() const {
    const bool owns_keys = plan.stage == GradientStage::keys;
    Int task = blockIdx.x;
    const Range columns = take_part(task, plan.columns);
    const Range own = take_part(task, plan.own);
    const Head head(task, plan.heads);
    const Range scoring_columns{0, columns.begin, minimum(columns.end, plan.depth)};
    const Range weighing_columns{0, columns.begin, minimum(columns.end, owns_keys ? plan.value_depth : 0)};
    const Int begin = plan.causal != 0 && owns_keys ? own.begin : 0;
    const Int end = plan.causal != 0 && !owns_keys ? minimum(own.end, plan.others) : plan.others;

    typename Tiles::Sums of_scoring, of_weighing;
#pragma unroll 1
    for (Int first = begin; first < end; first += kAttentionTile) {
      const Int last = minimum(first + kAttentionTile, end);
      const Rows<R> scoring{head.of(other_scoring, plan.other_scoring), plan.other_scoring.row, first, last};
      const Rows<R> weighing{head.of(other_weighing, plan.other_weighing), plan.other_weighing.row, first, last};
      const Visible visible(own, first, last, int(owns_keys ? -plan.causal : plan.causal));
      // The query of the thread's first score, and how many queries further another's is.
      const Int corner = owns_keys ? first + Scores::column(0) : own.begin + Scores::row(0);
      const auto further = [&](int i, int j) { return owns_keys ? j : i; };

      Scores weights = Tiles::dots({head.of(own_scoring, plan.own_scoring), plan.own_scoring.row, own.begin, own.end},
                                   scoring, plan.depth);
      const u32 filled = Tiles::finish_scores(weights, R(plan.scale), R(plan.highest_fill), visible, mask, plan.mask,
                                              head, own.begin, first);
      const R* own_statistics = head.of(statistics, plan.statistics) + (corner * plan.statistics.row);
      visible.each(weights, [&](int i, int j, bool counts) {
        R& weight = weights.sums[i][j];
        const R* pair = own_statistics + (further(i, j) * plan.statistics.row);
        weight = counts ? exp(weight - pair[0]) * pair[1] : R{0};
      });
      if (weighing_columns.begin < weighing_columns.end) {
        Tiles::add_weighted(of_weighing, weights, weighing, weighing_columns, own.end - own.begin, false);
      }

      const Scores of_weights =
          Tiles::dots({head.of(own_weighing, plan.own_weighing), plan.own_weighing.row, own.begin, own.end}, weighing,
                      plan.value_depth);
      const R* own_means = means + (task * plan.queries.size) + corner;
      visible.each(weights, [&](int i, int j, bool counts) {
        R& slope = weights.sums[i][j];
        const bool passes = counts && (filled & Tiles::bit_of(i, j)) == 0;
        slope = passes ? slope * ((of_weights.sums[i][j] - own_means[further(i, j)]) * R(plan.scale)) : R{0};
      });
      if (scoring_columns.begin < scoring_columns.end) {
        Tiles::add_weighted(of_scoring, weights, scoring, scoring_columns, own.end - own.begin,
                            plan.hides_keys != 0 && !owns_keys);
      }
    }
    const Int first_row = task * plan.own.extent;
    Tiles::store(scoring_gradient + (first_row * plan.depth), plan.depth, of_scoring, own, scoring_columns);
    Tiles::store(weighing_gradient + (first_row * plan.value_depth), plan.value_depth, of_weighing, own,
                 weighing_columns);
  }

  JUTE_INLINE void run() const {
    if (plan.stage == GradientStage::means) {
      find_mean();
    } else {
      add_tiles();
    }
  }
};

}  // namespace jute::kernel::heavy
