#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/attention/attention_params.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {
namespace {

using abi::AttentionPlan;
using abi::kKeyBlock;
using abi::padded_stride;
using Stage = abi::AttentionStage;

/// The operands of both kinds, in the order of AttentionPlan. Those that the node lacks are null.
using Operands = std::array<View, 7>;

Operands operands_of(const HeavyNode& node) {
  const std::size_t unmasked = node.operation.kind == Kind::attention ? 3 : 6;
  Operands operands;
  for (std::size_t i = 0; i < unmasked; ++i) operands[i < 3 ? i : i + 1] = node.operands[i];
  if (node.operands.size() > unmasked) operands[3] = node.operands.back();
  return operands;
}

abi::HeadStrides strides_of(const View& view) {
  std::array<Int, 4> strides{};
  std::ranges::copy(view.strides, strides.begin());
  return std::bit_cast<abi::HeadStrides>(strides);
}

AttentionPlan plan_of(const Operands& operands, const Attention& attention, const Machine& machine) {
  const auto& [query, key, value, mask, output, statistics, upstream] = operands;
  AttentionPlan plan{};
  plan.query = strides_of(query);
  plan.key = strides_of(key);
  plan.value = strides_of(value);
  plan.mask = strides_of(mask);
  plan.output = strides_of(output);
  plan.statistics = strides_of(statistics);
  plan.upstream = strides_of(upstream);
  plan.heads = query.shape[1];
  plan.all_heads = query.shape.product(0, 2);
  plan.depth = query.shape[3];
  plan.value_depth = value.shape[3];
  // A causal block computes half of its own square in vain, which counts when the sequence is short.
  const Int block = attention.causal && query.shape[2] <= 256 ? 32 : 64;
  plan.queries = cut_by(query.shape[2], std::max(block, machine.tile_columns), machine.tile_columns);
  plan.keys = cut_into(key.shape[2], 1);
  plan.causal = attention.causal ? 1 : 0;
  plan.hides = attention.masking == Masking::hides ? 1 : 0;
  plan.has_few_queries = 2 * plan.queries.extent < machine.width ? 1 : 0;
  plan.scale = attention.scale;
  plan.highest_fill = attention.highest_fill();
  plan.weight_unit = 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(plan.keys.extent)));
  return plan;
}

/// The scratch that both kinds need.
Places place_scores(AttentionPlan& plan, const Machine& machine) {
  const Int stride = padded_stride(plan.queries.size);
  Places scratch;
  scratch.take(plan.depth * stride);
  const Int scores = std::max(kKeyBlock * stride, abi::kLoneQueryKeyBlock + machine.width);
  plan.scores_place = scratch.take(scores);
  plan.mask_place = scratch.take(scores);
  plan.statistics_place = scratch.take(3 * padded_stride(plan.queries.size + machine.width));
  plan.strips_place = scratch.take(strips_size(kKeyBlock, std::max(plan.depth, plan.value_depth), machine));
  return scratch;
}

}  // namespace

HeavySchedule schedule_attention(const HeavyNode& node, const Machine& machine) {
  const Operands operands = operands_of(node);
  const bool is_gradient = node.operation.kind == Kind::attention_gradient;
  AttentionPlan plan = plan_of(operands, node.operation.attention(), machine);
  const bool is_alone = !is_gradient && plan.has_few_queries != 0;
  if (is_alone) plan.queries = cut_by(plan.queries.extent, 1);
  Places scratch = place_scores(plan, machine);

  HeavySchedule schedule;
  const auto add_call = [&](Stage stage, Int tasks_per_head, Int products) {
    const auto& [query, key, value, mask, output, statistics, upstream] = operands;
    const Int scores = plan.all_heads * round_up(plan.queries.extent, machine.width) * plan.keys.extent;
    Call call = make_call(is_gradient ? Template{"attention/attention_gradient", "AttentionGradient"}
                                      : Template{"attention/attention", "Attention"},
                          {query.address, key.address, value.address, mask.address, output.address, statistics.address,
                           upstream.address, node.result.address},
                          plan.all_heads * tasks_per_head, scores * products * plan.depth, machine);
    plan.stage = stage;
    append(call, plan);
    call.scratch_bytes = scratch.bytes(machine);
    schedule.calls.push_back(std::move(call));
  };
  if (!is_gradient) {
    add_call(is_alone ? Stage::attend_alone : Stage::attend, plan.queries.parts, 2);
    return schedule;
  }

  plan.upstream_place = scratch.take(plan.value_depth * padded_stride(plan.queries.size));
  plan.score_gradients_place = scratch.take(kKeyBlock * padded_stride(plan.queries.size));
  plan.query_strips_place = scratch.take(strips_size(plan.queries.size, plan.depth, machine));
  plan.upstream_strips_place = scratch.take(strips_size(plan.queries.size, plan.value_depth, machine));
  // A head's task does five products. Tasks that are parts of a head do seven between them.
  if (5 * round_up(plan.all_heads, machine.threads) <= 8 * plan.all_heads) {
    add_call(Stage::all_gradients, 1, 5);
  } else {
    add_call(Stage::query_gradient, plan.queries.parts, 3);
    plan.keys = cut_into(plan.keys.extent, 4 * ceil_div(machine.threads, plan.all_heads), kKeyBlock);
    add_call(Stage::key_and_value_gradients, plan.keys.parts, 4);
  }
  return schedule;
}

}  // namespace jute::jit::heavy
