/// The schedules of attention and its gradient.
#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/attention/attention_params.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {
namespace {

using abi::AttentionParams;
using abi::kKeyBlock;
using abi::padded_stride;
using Mode = abi::AttentionMode;

/// The operands of both kinds, in the order of the kernel's addresses. An operand that the node lacks has a null
/// address.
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

AttentionParams params_of(const Operands& operands, const Attention& attention, const Machine& machine) {
  const auto& [query, key, value, mask, output, statistics, upstream] = operands;
  AttentionParams params{};
  params.query = strides_of(query);
  params.key = strides_of(key);
  params.value = strides_of(value);
  params.mask = strides_of(mask);
  params.output = strides_of(output);
  params.statistics = strides_of(statistics);
  params.upstream = strides_of(upstream);
  params.heads = query.shape[1];
  params.all_heads = query.shape.product(0, 2);
  params.depth = query.shape[3];
  params.value_depth = value.shape[3];
  // A causal block on the diagonal wastes half of its work, which matters when the sequence is short.
  const Int block = attention.causal && query.shape[2] <= 256 ? 32 : 64;
  params.queries = cut_by(query.shape[2], std::max(block, machine.tile_columns), machine.tile_columns);
  params.keys = cut_into(key.shape[2], 1);
  params.causal = attention.causal ? 1 : 0;
  params.hides = attention.masking == Masking::hides ? 1 : 0;
  params.has_few_queries = params.queries.extent <= std::min<Int>(machine.width / 2, 4) ? 1 : 0;
  params.scale = attention.scale;
  params.highest_fill = attention.highest_fill();
  params.weight_unit = 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(params.keys.extent)));
  return params;
}

/// Lays out the scratch that both kinds need, and puts its offsets in `params`.
ScratchLayout lay_out_scores(AttentionParams& params, const Machine& machine) {
  const Int stride = padded_stride(params.queries.size);
  ScratchLayout scratch;
  scratch.take(params.depth * stride);
  const Int scores = std::max(kKeyBlock * stride, abi::kOneQueryKeyBlock + machine.width);
  params.scores_offset = scratch.take(scores);
  params.mask_offset = scratch.take(scores);
  params.statistics_offset = scratch.take(3 * padded_stride(params.queries.size + machine.width));
  params.strips_offset = scratch.take(strips_size(kKeyBlock, std::max(params.depth, params.value_depth), machine));
  return scratch;
}

}  // namespace

HeavySchedule schedule_attention(const HeavyNode& node, const Machine& machine) {
  const Operands operands = operands_of(node);
  const bool is_gradient = node.operation.kind == Kind::attention_gradient;
  AttentionParams params = params_of(operands, node.operation.attention(), machine);
  const bool is_one_query_per_task = !is_gradient && params.has_few_queries != 0;
  if (is_one_query_per_task) params.queries = cut_by(params.queries.extent, 1);
  ScratchLayout scratch = lay_out_scores(params, machine);

  HeavySchedule schedule;
  const auto add_call = [&](Mode mode, Int tasks_per_head, Int products) {
    const auto& [query, key, value, mask, output, statistics, upstream] = operands;
    const Int scores = params.all_heads * round_up(params.queries.extent, machine.width) * params.keys.extent;
    Call call = make_call(is_gradient ? Template{"attention/attention_gradient", "AttentionGradient"}
                                      : Template{"attention/attention", "Attention"},
                          {query.address, key.address, value.address, mask.address, output.address, statistics.address,
                           upstream.address, node.result.address},
                          params.all_heads * tasks_per_head, scores * products * params.depth, machine);
    params.mode = mode;
    append(call, params);
    call.scratch_bytes = scratch.bytes(machine);
    schedule.calls.push_back(std::move(call));
  };
  if (!is_gradient) {
    add_call(is_one_query_per_task ? Mode::attend_one_query : Mode::attend, params.queries.parts, 2);
    return schedule;
  }

  params.upstream_offset = scratch.take(params.value_depth * padded_stride(params.queries.size));
  params.score_gradients_offset = scratch.take(kKeyBlock * padded_stride(params.queries.size));
  params.query_strips_offset = scratch.take(strips_size(params.queries.size, params.depth, machine));
  params.upstream_strips_offset = scratch.take(strips_size(params.queries.size, params.value_depth, machine));
  // One task for each head takes five products, and the two split Calls take seven in all. Splitting pays only if the
  // heads would leave many threads idle.
  if (5 * round_up(params.all_heads, machine.threads) <= 8 * params.all_heads) {
    add_call(Mode::all_gradients, 1, 5);
  } else {
    add_call(Mode::query_gradient, params.queries.parts, 3);
    params.keys = cut_into(params.keys.extent, 4 * ceil_div(machine.threads, params.all_heads), kKeyBlock);
    add_call(Mode::key_and_value_gradients, params.keys.parts, 4);
  }
  return schedule;
}

}  // namespace jute::jit::heavy
