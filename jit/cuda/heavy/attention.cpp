/// The schedules of attention and its gradient. cuDNN has no attention for float32 or float64, so they offer no library
/// call.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "jit/cuda/heavy/step_builder.h"

namespace jute::jit::cuda_heavy {
namespace {

HeadStrides head_strides(const View& view) { return {view.strides[0], view.strides[1], view.strides[2]}; }

/// Returns the operand at `position` if there is one, and otherwise a view with a null address.
View mask_of(const HeavyNode& node, std::size_t position) {
  return position < node.operands.size() ? node.operands[position] : View{{}, {}, {0, 0, 0, 0}};
}

bool hides_keys(const Attention& attention, const View& mask) {
  return attention.masking == Masking::hides && (attention.causal || !mask.shape.empty());
}

MaskStrides mask_strides(const View& mask) {
  return {mask.strides[0], mask.strides[1], mask.strides[2], mask.strides[3]};
}

/// Chooses the kernel whose blocks sum as many of `width` columns as their registers hold.
struct Variant {
  Variant(std::string_view file, std::string_view name, Int width, const StepBuilder& builder)
      : columns(width > kAttentionTile && builder.dtype() == Dtype::float32 ? 2 * kAttentionTile : kAttentionTile),
        kernel{file, fmt::format("{}<{}, {}>", name, element_type(builder.dtype()), columns), columns > kAttentionTile},
        shared_bytes((kPanelSize<kAttentionTile + kSlabDepth, kAttentionTile> +
                      (columns == kAttentionTile ? kPanelSize<kSlabDepth, kAttentionTile>
                                                 : kPanelSize<kSlabDepth, 2 * kAttentionTile>)) *
                     builder.accumulator_bytes()) {}

  Int columns;
  Template kernel;
  Int shared_bytes;
};

}  // namespace

void schedule_attention(const HeavyNode& node, StepBuilder& builder) {
  constexpr Int kFewestKeys = Int{2} * kAttentionTile;
  const View &query = node.operands[0], &key = node.operands[1], &value = node.operands[2];
  const View mask = mask_of(node, 3);
  const Int all_heads = query.shape.product(0, 2), keys = key.shape[2], value_depth = value.shape[3];
  const Variant variant("attention", "Attention", value_depth, builder);
  AttentionParams params{.merges = 0,
                         .query = head_strides(query),
                         .key = head_strides(key),
                         .value = head_strides(value),
                         .mask = mask_strides(mask),
                         .heads = divisor(query.shape[1]),
                         .all_heads = divisor(all_heads),
                         .value_depth = divisor(value_depth),
                         .depth = query.shape[3],
                         .queries = cut_by(query.shape[2], kAttentionTile),
                         .keys = {},
                         .value_columns = cut_by(value_depth, variant.columns),
                         .causal = node.operation.attention().causal ? 1 : 0,
                         .hides_keys = hides_keys(node.operation.attention(), mask) ? 1 : 0,
                         .scale = node.operation.attention().scale,
                         .highest_fill = node.operation.attention().highest_fill(),
                         .weight_without_keys = node.operation.attention().masking == Masking::hides ? 0 : std::nan(""),
                         .weight_unit = 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(keys)))};
  // Decoding has few queries and many keys, so the keys are cut until the blocks fill the device.
  const Int blocks = all_heads * params.queries.parts.size * params.value_columns.parts.size;
  params.keys = cut_into(keys, std::max<Int>(std::min(kEnoughBlocks / blocks, keys / kFewestKeys), 1), kAttentionTile);
  const Int parts = params.keys.parts.size;
  const Argument partials =
      parts > 1 ? builder.take_workspace(parts * node.result.shape.numel() * builder.accumulator_bytes()) : Argument{};

  const auto add = [&](Int count, Int shared_bytes) {
    builder.launch(variant.kernel,
                   {query.address, key.address, value.address, mask.address, node.result.address, partials}, params,
                   count, shared_bytes);
  };
  add(blocks * parts, variant.shared_bytes);
  params.merges = 1;
  if (parts > 1) add(blocks_for(all_heads * query.shape[2] * value_depth), 0);
}

void schedule_attention_gradient(const HeavyNode& node, StepBuilder& builder) {
  const View &query = node.operands[0], &key = node.operands[1], &value = node.operands[2];
  const View &output = node.operands[3], &statistics = node.operands[4], &upstream = node.operands[5];
  const View mask = mask_of(node, 6);
  const Int all_heads = query.shape.product(0, 2), queries = query.shape[2];
  const Int depth = query.shape[3], value_depth = value.shape[3];
  const Variant variant("attention_gradient", "AttentionGradient", std::max(depth, value_depth), builder);
  const Argument means = builder.take_workspace(all_heads * queries * builder.accumulator_bytes());
  const Argument of_key = advanced(node.result.address, query.shape.numel(), node.dtype);
  const Argument of_value = advanced(of_key, key.shape.numel(), node.dtype);

  for (const GradientMode mode : {GradientMode::means, GradientMode::queries, GradientMode::keys}) {
    const bool owns_keys = mode == GradientMode::keys, finds_means = mode == GradientMode::means;
    const View *own_scoring = &query, *own_weighing = &upstream;
    const View *other_scoring = &key, *other_weighing = finds_means ? &output : &value;
    MaskStrides by_own_rows = mask_strides(mask);
    if (owns_keys) {
      std::swap(own_scoring, other_scoring);
      std::swap(own_weighing, other_weighing);
      std::swap(by_own_rows.row, by_own_rows.column);
    }
    const AttentionGradientParams params{
        .mode = mode,
        .own_scoring = head_strides(*own_scoring),
        .other_scoring = head_strides(*other_scoring),
        .own_weighing = head_strides(*own_weighing),
        .other_weighing = head_strides(*other_weighing),
        .statistics = head_strides(statistics),
        .mask = by_own_rows,
        .heads = divisor(query.shape[1]),
        .queries = divisor(queries),
        .all_heads = all_heads,
        .depth = depth,
        .value_depth = value_depth,
        .others = other_scoring->shape[2],
        .own = cut_by(own_scoring->shape[2], kAttentionTile),
        .columns = cut_by(owns_keys ? std::max(depth, value_depth) : depth, variant.columns),
        .causal = node.operation.attention().causal ? 1 : 0,
        .hides_keys = hides_keys(node.operation.attention(), mask) ? 1 : 0,
        .scale = node.operation.attention().scale,
        .highest_fill = node.operation.attention().highest_fill()};
    const Int tiles = all_heads * params.own.parts.size * params.columns.parts.size;
    builder.launch(variant.kernel,
                   {own_scoring->address, other_scoring->address, own_weighing->address, other_weighing->address,
                    mask.address, statistics.address, means, owns_keys ? of_key : node.result.address, of_value},
                   params, finds_means ? blocks_for(all_heads * queries * kWarpThreads) : tiles,
                   finds_means ? 0 : variant.shared_bytes);
  }
}

}  // namespace jute::jit::cuda_heavy
