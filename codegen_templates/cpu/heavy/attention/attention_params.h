/// The arguments of the attention kernels, which jit/cpu/heavy/attention.cpp fills in.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// The strides of an operand [batch, head, row, column].
struct HeadStrides {
  Int batch, head, row, column;
};

/// How many keys are scored at a time: for a block of queries, and for a single query.
constexpr Int kKeyBlock = 16 * kTileRows;
constexpr Int kOneQueryKeyBlock = 1024;

/// What one Call of a kernel does.
enum class AttentionMode : Int {
  /// The forward pass. A task is a block of one head's queries.
  attend,
  /// The forward pass for too few queries to fill a vector. A task is one query.
  attend_one_query,
  /// All three gradients. A task is one head.
  all_gradients,
  /// The gradients in two Calls, for when the heads alone would leave threads idle. A task is a block of queries, or a
  /// part of the keys. The scores are then computed twice, but every sum keeps its order.
  query_gradient,
  key_and_value_gradients,
};

/// The kernel's addresses are query, key, value, mask (or null), output, statistics, upstream, and the result. Output,
/// statistics and upstream are null except for the gradient.
///
/// A query's statistics are two numbers that give its weights again: weight = exp(score - first) * second.
struct AttentionParams {
  AttentionMode mode;
  HeadStrides query, key, value, mask, output, statistics, upstream;
  /// `heads` counts those of one batch entry, and `all_heads` those of all.
  Int heads, all_heads;
  Int depth, value_depth;
  Cut queries, keys;
  Int causal;
  /// Whether the masking is Masking::hides.
  Int hides;
  /// Whether there are too few queries to fill a vector's lanes.
  Int has_few_queries;
  /// A mask entry up to `highest_fill` replaces the score. A higher one is added to it.
  double scale, highest_fill;
  /// A power of 2 that scales the unnormalised weights, so that they add up to at most 1. Then no weighted sum of
  /// finite values overflows.
  double weight_unit;
  /// Offsets into the scratch, in elements. The transposed queries are at 0.
  Int scores_offset, mask_offset, statistics_offset, strips_offset;
  Int upstream_offset, score_gradients_offset, query_strips_offset, upstream_strips_offset;
};

}  // namespace jute::abi
