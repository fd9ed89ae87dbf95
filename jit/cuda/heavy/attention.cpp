/// The schedules of attention and its gradient.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "jit/cuda/heavy/step_builder.h"

namespace jute::jit::cuda_heavy {
namespace {

/// Ampere is the first architecture whose tensor cores take TF32 and bfloat16.
constexpr int kAmpere = 80, kHopper = 90;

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

/// What a block can count on from Ampere on. The architectures for data centres have more than the others.
Int most_shared_bytes(int sm) { return Int{sm == kAmpere || sm == kHopper || sm / 10 == 10 ? 163 : 99} << 10; }

/// A class of tiles, which gives a kernel its products.
struct Tiles {
  std::string type;
  /// How many rows a block owns, and how many columns of the results it sums.
  Int rows, columns;
  Int shared_bytes;
  bool needs_all_registers;

  Template kernel(std::string_view file, std::string_view name) const {
    return {file, fmt::format("{}<heavy::{}>", name, type), needs_all_registers};
  }
};

/// Its blocks sum as many of `width` columns as their registers hold.
Tiles plain_tiles(Int width, const StepBuilder& builder) {
  constexpr Int kNarrow = 64, kWide = 128;
  const bool is_wide = width > kNarrow && builder.dtype() != Dtype::float64;
  const Int panels = kPanelSize<kPlainTileRows + kSlabDepth, kPlainTileRows> +
                     (is_wide ? kPanelSize<kSlabDepth, kWide> : kPanelSize<kSlabDepth, kNarrow>);
  const Int columns = is_wide ? kWide : kNarrow;
  return {fmt::format("PlainTiles<{}, {}>", element_type(builder.dtype()), columns), kPlainTileRows, columns,
          panels * builder.accumulator_bytes(), is_wide};
}

Tiles tensor_tiles(Int width, bool is_gradient, Dtype dtype) {
  const Int columns = width <= 64 ? 64 : 128, own_factors = is_gradient ? 2 : 1;
  const Int panels = 2 * (columns + kTensorPanelPadding) * kTensorPanelRows * size_of(Dtype::float32);
  return {fmt::format("TensorTiles<{}, {}>", element_type(dtype), columns), kTensorTileRows, columns,
          panels + (own_factors * kTensorTileRows * columns * size_of(dtype)), is_gradient || columns > 64};
}

/// The gradient computes the scores again, and must get the same. So both use tensor cores, or neither does.
Tiles tiles_for(const HeavyNode& node, const StepBuilder& builder) {
  const bool is_gradient = node.operation.kind == Kind::attention_gradient;
  const Int value_depth = node.operands[2].shape[3], width = std::max<Int>(node.operands[0].shape[3], value_depth);
  const Tiles largest = tensor_tiles(width, true, node.dtype);
  const bool is_precise_enough = is_half(node.dtype) || (node.dtype == Dtype::float32 && builder.allows_tf32());
  if (is_precise_enough && builder.target().sm >= kAmpere && width <= largest.columns &&
      largest.shared_bytes <= most_shared_bytes(builder.target().sm)) {
    return tensor_tiles(width, is_gradient, node.dtype);
  }
  return plain_tiles(is_gradient ? width : value_depth, builder);
}

/// Whether cuDNN can read `view`, 16 bytes at a time. It does not check that itself.
bool suits_library(const View& view) {
  constexpr Int kPack = 8;
  for (int axis = 0; axis < 3; ++axis) {
    if (view.shape[axis] > 1 && (view.strides[axis] <= 0 || view.strides[axis] % kPack != 0)) return false;
  }
  return view.shape[3] % kPack == 0;
}

/// What cuDNN is asked, and where its forms of the output and the statistics lie.
struct Offer {
  AttentionProblem problem;
  Argument output, statistics;
};

std::optional<Offer> offer_for(const HeavyNode& node, StepBuilder& builder) {
  // cuDNN compiles a kernel for each number of keys, and decoding has another at each step.
  constexpr Int kFewestQueries = 64;
  const bool is_gradient = node.operation.kind == Kind::attention_gradient;
  const View &query = node.operands[0], &key = node.operands[1], &value = node.operands[2];
  const View& upstream = is_gradient ? node.operands[5] : query;
  const Attention& attention = node.operation.attention();
  const bool has_mask = node.operands.size() > (is_gradient ? 6 : 3);
  const auto scale = static_cast<float>(attention.scale);
  const int sm = builder.target().sm;
  if (!is_half(node.dtype) || sm < kAmpere || has_mask || !std::isnormal(scale) || scale < 0 ||
      query.shape[2] < kFewestQueries || std::max(query.shape[3], value.shape[3]) > (sm == kHopper ? 256 : 128) ||
      !suits_library(query) || !suits_library(key) || !suits_library(value) || !suits_library(upstream)) {
    return std::nullopt;
  }
  const auto strides = [](const View& view) { return std::bit_cast<AttentionProblem::Strides>(head_strides(view)); };
  const Int all_queries = query.shape.product(0, 3);
  return Offer{{.kind = node.operation.kind,
                .batch = query.shape[0],
                .heads = query.shape[1],
                .queries = query.shape[2],
                .keys = key.shape[2],
                .depth = query.shape[3],
                .value_depth = value.shape[3],
                .query = strides(query),
                .key = strides(key),
                .value = strides(value),
                .upstream = is_gradient ? strides(upstream) : AttentionProblem::Strides{},
                .scale = scale,
                .causal = attention.causal},
               builder.take_workspace(all_queries * value.shape[3] * size_of(node.dtype)),
               builder.take_workspace(all_queries * builder.accumulator_bytes())};
}

}  // namespace

void schedule_attention(const HeavyNode& node, StepBuilder& builder) {
  constexpr Int kFewestKeys = Int{2} * kPlainTileRows;
  const View &query = node.operands[0], &key = node.operands[1], &value = node.operands[2];
  const View mask = mask_of(node, 3);
  const Attention& attention = node.operation.attention();
  const Int all_heads = query.shape.product(0, 2), keys = key.shape[2], value_depth = value.shape[3];
  const Tiles tiles = tiles_for(node, builder);
  AttentionParams params{.merges = 0,
                         .query = head_strides(query),
                         .key = head_strides(key),
                         .value = head_strides(value),
                         .mask = mask_strides(mask),
                         .heads = divisor(query.shape[1]),
                         .all_heads = divisor(all_heads),
                         .value_depth = divisor(value_depth),
                         .depth = query.shape[3],
                         .queries = cut_by(query.shape[2], tiles.rows),
                         .keys = {},
                         .value_columns = cut_by(value_depth, tiles.columns),
                         .causal = attention.causal ? 1 : 0,
                         .hides_keys = hides_keys(attention, mask) ? 1 : 0,
                         .scale = attention.scale,
                         .highest_fill = attention.highest_fill(),
                         .weight_without_keys = attention.masking == Masking::hides ? 0 : std::nan(""),
                         .weight_unit = 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(keys)))};
  // Decoding has few queries and many keys, so the keys are cut until the blocks fill the device.
  const Int blocks = all_heads * params.queries.parts.size * params.value_columns.parts.size;
  params.keys = cut_into(keys, std::max<Int>(std::min(kEnoughBlocks / blocks, keys / kFewestKeys), 1), kPlainTileRows);
  const Int parts = params.keys.parts.size;
  const Argument partials =
      parts > 1 ? builder.take_workspace(parts * node.result.shape.numel() * builder.accumulator_bytes()) : Argument{};

  const auto add = [&](Int count, Int shared_bytes, const Offer& adopted = {}) {
    builder.launch(tiles.kernel("attention", "Attention"),
                   {query.address, key.address, value.address, mask.address, node.result.address, partials,
                    adopted.output, adopted.statistics},
                   params, count, shared_bytes);
  };
  add(blocks * parts, tiles.shared_bytes);
  params.merges = 1;
  if (parts > 1) add(blocks_for(all_heads * query.shape[2] * value_depth), 0);

  const std::optional<Offer> offer = offer_for(node, builder);
  if (!offer) return;
  builder.offer(offer->problem, {query.address, key.address, value.address, offer->output, offer->statistics}, 0);
  const std::size_t follower = builder.calls();
  params.merges = 0;
  params.keys = cut_by(keys, keys);
  add(blocks, tiles.shared_bytes, *offer);
  builder.follow_library(follower);
}

void schedule_attention_gradient(const HeavyNode& node, StepBuilder& builder) {
  const View &query = node.operands[0], &key = node.operands[1], &value = node.operands[2];
  const View &output = node.operands[3], &statistics = node.operands[4], &upstream = node.operands[5];
  const View mask = mask_of(node, 6);
  const Attention& attention = node.operation.attention();
  const Int all_heads = query.shape.product(0, 2), all_queries = query.shape.product(0, 3);
  const Int depth = query.shape[3], value_depth = value.shape[3];
  const Tiles tiles = tiles_for(node, builder);
  const Argument summaries = builder.take_workspace(all_queries * kSummarySize * builder.accumulator_bytes());
  const Argument of_query = node.result.address, of_key = advanced(of_query, query.shape.numel(), node.dtype);
  const Argument of_value = advanced(of_key, key.shape.numel(), node.dtype);
  const std::optional<Offer> offer = offer_for(node, builder);

  builder.launch({"attention_summaries", fmt::format("AttentionSummaries<{}>", element_type(node.dtype))},
                 {output.address, statistics.address, upstream.address, summaries, offer ? offer->output : Argument{},
                  offer ? offer->statistics : Argument{}},
                 AttentionSummaryParams{.output = head_strides(output),
                                        .statistics = head_strides(statistics),
                                        .upstream = head_strides(upstream),
                                        .heads = divisor(query.shape[1]),
                                        .queries = divisor(query.shape[2]),
                                        .all_heads = all_heads,
                                        .value_depth = value_depth},
                 blocks_for(all_queries * kWarpThreads));

  const auto add = [&](bool owns_keys, bool repairs) {
    const View *own_scoring = &query, *own_weighing = &upstream, *other_scoring = &key, *other_weighing = &value;
    MaskStrides by_own_rows = mask_strides(mask);
    if (owns_keys) {
      std::swap(own_scoring, other_scoring);
      std::swap(own_weighing, other_weighing);
      std::swap(by_own_rows.row, by_own_rows.column);
    }
    const AttentionGradientParams params{
        .owns_keys = owns_keys ? 1 : 0,
        .repairs = repairs ? 1 : 0,
        .own_scoring = head_strides(*own_scoring),
        .other_scoring = head_strides(*other_scoring),
        .own_weighing = head_strides(*own_weighing),
        .other_weighing = head_strides(*other_weighing),
        .mask = by_own_rows,
        .heads = divisor(query.shape[1]),
        .depth = depth,
        .value_depth = value_depth,
        .others = other_scoring->shape[2],
        .own = cut_by(own_scoring->shape[2], tiles.rows),
        .columns = cut_by(owns_keys ? std::max(depth, value_depth) : depth, tiles.columns),
        .causal = attention.causal ? 1 : 0,
        .hides_keys = hides_keys(attention, mask) ? 1 : 0,
        .scale = attention.scale,
        .highest_fill = attention.highest_fill()};
    builder.launch(tiles.kernel("attention_gradient", "AttentionGradient"),
                   {own_scoring->address, other_scoring->address, own_weighing->address, other_weighing->address,
                    mask.address, summaries, owns_keys ? of_key : of_query, of_value},
                   params, all_heads * params.own.parts.size * params.columns.parts.size, tiles.shared_bytes);
  };
  for (const bool owns_keys : {false, true}) add(owns_keys, false);

  if (!offer) return;
  builder.offer(offer->problem,
                {query.address, key.address, value.address, offer->output, offer->statistics, upstream.address,
                 of_query, of_key, of_value},
                1);
  if (!hides_keys(attention, mask)) return;
  // cuDNN lets an infinity or NaN in a hidden key or value spread.
  const std::size_t follower = builder.calls();
  for (const bool owns_keys : {false, true}) add(owns_keys, true);
  builder.follow_library(follower);
}

}  // namespace jute::jit::cuda_heavy
