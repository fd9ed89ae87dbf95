/// The schedule of Winograd's method.
#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/convolution/winograd_params.h"
#include "jit/cpu/heavy/convolution.h"

namespace jute::jit::heavy {
namespace {

using abi::kWinogradGrain;
using abi::kWinogradPoints;
using abi::WinogradParams;
using Mode = abi::WinogradMode;

/// What a transform of one channel costs, in multiply-adds.
constexpr Int kTransformCost = 160;

/// The 36 matrices of a block of tiles and channels about fill half of an L2 cache.
constexpr Int kTileBlock = 4 * abi::kTileRows;
constexpr Int kChannelBlock = 64;
constexpr Int kMostCachedWeights = Int{256} * 256;

Int points_size(Int rows, Int columns) { return kWinogradPoints * abi::point_stride(rows, columns); }

/// Cuts `extent` into at most `parts`, each a multiple of `multiple`, except that the last is at least a grain.
Cut cut_in_grains(Int extent, Int parts, Int multiple = kWinogradGrain) {
  Cut cut = cut_into(extent, parts, multiple);
  while (extent - ((cut.parts - 1) * cut.size) < kWinogradGrain) cut = cut_into(extent, cut.parts - 1, multiple);
  return cut;
}

WinogradParams params_of(const abi::ConvolutionParams& direct) {
  const abi::ConvolutionAxis& down = direct.axes[1];
  const abi::ConvolutionAxis& across = direct.axes[2];
  const bool reversed = direct.transposed != 0;
  WinogradParams params{};
  params.reversed = direct.transposed;
  params.source_height = down.source_size;
  params.source_width = across.source_size;
  params.image_stride = direct.image_stride;
  params.row_stride = down.source_stride;
  params.pixel_stride = across.source_stride;
  params.target_height = down.target_size;
  params.target_width = across.target_size;
  params.top_padding = reversed ? 2 - down.padding : down.padding;
  params.left_padding = reversed ? 2 - across.padding : across.padding;
  params.tiles_down = ceil_div(down.target_size, abi::kWinogradTile);
  params.tiles_across = ceil_div(across.target_size, abi::kWinogradTile);
  params.groups = direct.groups;
  params.filter = direct.filter;
  std::ranges::copy(direct.filter_taps, params.filter_taps);
  return params;
}

class WinogradScheduler {
 public:
  WinogradScheduler(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine)
      : problem_(problem),
        epilogue_(node.epilogue),
        machine_(machine),
        params_(params_of(problem.params)),
        tiles_(problem.params.images * params_.tiles_down * params_.tiles_across),
        channels_(problem.params.channels),
        columns_(problem.params.columns) {}

  HeavySchedule schedule() && {
    if (problem_.is_weight_gradient) {
      correlate();
    } else {
      params_.channels = cut_in_grains(channels_, ceil_div(channels_, kChannelBlock));
      3 * tiles_ > 2 * columns_ ? convolve_many_tiles() : convolve_few_tiles();
    }
    return std::move(schedule_);
  }

 private:
  static Template kernel() { return {"convolution/winograd", "Winograd"}; }

  Int strip() const { return std::max(machine_.tile_columns, kWinogradGrain); }
  Int products() const { return kWinogradPoints * tiles_ * channels_ * columns_; }

  void reserve(Int elements_of_a_group) {
    params_.group_workspace = elements_of_a_group;
    schedule_.workspace_bytes = params_.groups * elements_of_a_group * machine_.accumulator_bytes;
  }

  /// Returns into how many parts of at most `size` to cut `extent`, so that all threads get equally many tasks if each
  /// part of a group makes `others` tasks.
  Int even_parts(Int extent, Int size, Int others) const {
    return round_up(ceil_div(extent, size), ceil_div(machine_.threads, params_.groups * others));
  }

  /// `tasks` and `multiply_adds` count those of one group.
  void add_call(Mode mode, Int tasks, Int multiply_adds, const ScratchLayout& scratch) {
    params_.mode = mode;
    Call call =
        make_call(kernel(), {problem_.source, problem_.filter, problem_.target, workspace_at(0, machine_), kept_},
                  params_.groups * tasks, params_.groups * multiply_adds, machine_);
    append(call, params_);
    append_epilogue(call, epilogue_);
    call.scratch_bytes = scratch.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  Int filter_tasks() const { return ceil_div(columns_, kWinogradGrain) * params_.channels.parts; }
  Int filter_size() const {
    return ceil_div(columns_, params_.column_block) * params_.channels.parts *
           points_size(params_.channels.size, params_.column_block);
  }

  /// Adds a Call that transforms the filter for keeping. It is told nothing of the images, which all share the copy.
  void offer_transformed_filter() {
    if (is_half(machine_.dtype) || params_.groups > 1) return;
    WinogradParams params{.mode = Mode::transform_filter,
                          .reversed = params_.reversed,
                          .filter = params_.filter,
                          .groups = 1,
                          .channels = params_.channels,
                          .columns = cut_into(columns_, 1),
                          .column_block = params_.column_block};
    std::ranges::copy(params_.filter_taps, params.filter_taps);
    kept_ = {.base = Argument::Base::packed};
    Call call = make_call(kernel(), {{}, problem_.filter, {}, kept_, {}}, filter_tasks(),
                          channels_ * columns_ * kTransformCost, machine_);
    append(call, params);
    schedule_.calls.push_back(std::move(call));
    schedule_.packing = {problem_.filter, {}, filter_size() * machine_.accumulator_bytes};
  }

  void convolve(ScratchLayout scratch) {
    params_.sums_offset = scratch.take(points_size(params_.tiles.size, params_.column_block));
    add_call(Mode::convolve, params_.tiles.parts * params_.columns.parts, products(), scratch);
  }

  /// The filter is the smaller operand: it is transformed once, and each task transforms its own tiles.
  void convolve_many_tiles() {
    params_.shared = Mode::transform_filter;
    params_.column_block =
        std::min(cut_by(columns_, kChannelBlock / 2, strip()).size, round_up(columns_, kWinogradGrain));
    // Each task reads the whole filter. A filter too large for the L3 cache needs more tiles per task to repay that.
    const bool is_huge = channels_ * columns_ > kMostCachedWeights;
    params_.tiles = cut_into(tiles_, even_parts(tiles_, is_huge ? 2 * kTileBlock : kTileBlock, 1), 2);
    params_.columns = cut_in_grains(columns_, std::max<Int>(machine_.threads / params_.groups / params_.tiles.parts, 1),
                                    params_.column_block);
    offer_transformed_filter();
    reserve(filter_size());
    add_call(Mode::transform_filter, filter_tasks(), channels_ * columns_ * kTransformCost, {});

    ScratchLayout scratch;
    scratch.take(params_.channels.parts * points_size(params_.tiles.size, params_.channels.size));
    convolve(scratch);
  }

  /// The source is the smaller operand: it is transformed once, and each task transforms its own part of the filter.
  void convolve_few_tiles() {
    params_.shared = Mode::transform_source;
    // Many threads take narrower blocks, since tasks with the same columns would each transform them.
    params_.column_block = std::clamp<Int>(std::bit_floor<std::uint64_t>(params_.groups * columns_ / machine_.threads),
                                           kWinogradGrain, strip());
    params_.columns = cut_in_grains(columns_, even_parts(columns_, 4 * strip(), 1), params_.column_block);
    params_.tiles = cut_by(tiles_, 4);
    offer_transformed_filter();
    reserve(params_.channels.parts * points_size(tiles_, params_.channels.size));
    add_call(Mode::transform_source, params_.channels.parts * params_.tiles.parts, tiles_ * channels_ * kTransformCost,
             {});

    params_.tiles = cut_into(tiles_, even_parts(tiles_, 4 * kTileBlock, params_.columns.parts), 2);
    ScratchLayout scratch;
    params_.right_offset = scratch.take(points_size(params_.channels.size, params_.column_block));
    convolve(scratch);
  }

  void correlate() {
    const Int weights = 9 * channels_ * columns_;
    params_.tiles = cut_into(tiles_, cut_depth(8 * tiles_, params_.groups * weights).parts);
    params_.tile_block = cut_by(params_.tiles.size, kChannelBlock).size;
    params_.columns = cut_in_grains(
        columns_, even_parts(columns_, kChannelBlock, params_.tiles.parts * (channels_ / kWinogradGrain)));
    const bool keeps_sums = params_.tiles.size > params_.tile_block;
    params_.channels = cut_in_grains(channels_, even_parts(channels_, keeps_sums ? kChannelBlock : 2 * kChannelBlock,
                                                           params_.tiles.parts * params_.columns.parts));
    // add_row reads whole vectors.
    if (params_.tiles.parts > 1) reserve((params_.tiles.parts * weights) + machine_.width);

    ScratchLayout scratch;
    scratch.take(points_size(params_.tile_block, abi::padded_stride(params_.channels.size)));
    params_.right_offset = scratch.take(points_size(params_.tile_block, params_.columns.size));
    params_.sums_offset = scratch.take((keeps_sums ? params_.channels.size / kWinogradGrain : 1) *
                                       points_size(kWinogradGrain, params_.columns.size));
    add_call(Mode::correlate, params_.tiles.parts * params_.columns.parts * params_.channels.parts, products(),
             scratch);
    if (params_.tiles.parts == 1) return;
    params_.channels = cut_by(channels_, kWinogradGrain / 2);
    params_.columns = cut_by(columns_, kWinogradGrain, kWinogradGrain);
    add_call(Mode::add_partials, params_.channels.parts * params_.columns.parts, weights * (8 + params_.tiles.parts),
             {});
  }

  const ConvolutionProblem& problem_;
  const std::optional<Epilogue>& epilogue_;
  const Machine& machine_;
  WinogradParams params_;
  Int tiles_, channels_, columns_;
  Argument kept_;
  HeavySchedule schedule_;
};

}  // namespace

bool suits_winograd(const abi::ConvolutionParams& params, Dtype dtype) {
  const auto is_plain = [](const abi::ConvolutionAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const abi::ConvolutionAxis& outer = params.axes[0];
  const bool is_flat = outer.taps == 1 && outer.source_size == 1 && outer.target_size == 1 && outer.padding == 0;
  return dtype != Dtype::float64 && is_flat && is_plain(params.axes[1]) && is_plain(params.axes[2]) &&
         std::min(params.channels, params.columns) >= kWinogradGrain;
}

HeavySchedule schedule_winograd(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine) {
  return WinogradScheduler(problem, node, machine).schedule();
}

}  // namespace jute::jit::heavy
