#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// Of an operand [batch, head, row, column].
struct HeadStrides {
  Int batch, head, row, column;
};

/// Keys whose scores exist at a time, for a block of queries and for a single one.
constexpr Int kKeyBlock = 16 * kTileRows;
constexpr Int kOneQueryKeyBlock = 1024;

enum class AttentionMode : Int {
  /// A task is a block of one head's queries.
  attend,
  /// A task is one of few queries.
  attend_one_query,
  /// A task is one head.
  all_gradients,
  /// For more threads than heads. A task is a block of queries, or a part of the keys. The scores are then computed
  /// twice, but every sum keeps its order.
  query_gradient,
  key_and_value_gradients,
};

/// Its addresses are query, key, value, mask (or null), then for the gradient output, statistics and upstream (else
/// null), and the result.
struct AttentionParams {
  AttentionMode mode;
  HeadStrides query, key, value, mask, output, statistics, upstream;
  /// `all_heads` counts through the batches.
  Int heads, all_heads;
  Int depth, value_depth;
  Cut queries, keys;
  Int causal;
  /// Whether the masking is Masking::hides.
  Int hides;
  /// Whether there are too few queries to fill a vector's lanes.
  Int has_few_queries;
  double scale, highest_fill;
  /// A power of 2 by which the weights of all keys add up to at most 1, so that no sum of finite values overflows.
  double weight_unit;
  /// Places in the scratch, in elements. The transposed queries are at 0.
  Int scores_offset, mask_offset, statistics_offset, strips_offset;
  Int upstream_offset, score_gradients_offset, query_strips_offset, upstream_strips_offset;
};

}  // namespace jute::abi
