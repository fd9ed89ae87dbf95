#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/convolution/winograd_params.h"
#include "jit/cpu/heavy/convolution.h"

namespace jute::jit::heavy {
namespace {

using abi::kWinogradGrain;
using abi::kWinogradPoints;
using abi::WinogradPlan;
using Stage = abi::WinogradStage;

/// What a transform of one channel costs, in multiply-adds.
constexpr Int kTransformCost = 160;

/// The 36 matrices of a block of tiles and channels about fill half of an L2 cache.
constexpr Int kTileBlock = 4 * abi::kTileRows;
constexpr Int kChannelBlock = 64;
constexpr Int kMostCachedWeights = Int{256} * 256;

Int points_size(Int rows, Int columns) { return kWinogradPoints * abi::point_stride(rows, columns); }

WinogradPlan plan_of(const abi::ConvolutionPlan& direct) {
  const abi::ConvolutionAxis& down = direct.axes[1];
  const abi::ConvolutionAxis& across = direct.axes[2];
  const bool reversed = direct.transposed != 0;
  WinogradPlan plan{};
  plan.reversed = direct.transposed;
  plan.source_height = down.source_size;
  plan.source_width = across.source_size;
  plan.image_stride = direct.image_stride;
  plan.row_stride = down.source_stride;
  plan.pixel_stride = across.source_stride;
  plan.target_height = down.target_size;
  plan.target_width = across.target_size;
  plan.top_padding = reversed ? 2 - down.padding : down.padding;
  plan.left_padding = reversed ? 2 - across.padding : across.padding;
  plan.tiles_down = ceil_div(down.target_size, abi::kWinogradTile);
  plan.tiles_across = ceil_div(across.target_size, abi::kWinogradTile);
  plan.filter = direct.filter;
  std::ranges::copy(direct.filter_taps, plan.filter_taps);
  return plan;
}

class WinogradScheduler {
 public:
  WinogradScheduler(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine)
      : problem_(problem),
        epilogue_(node.epilogue),
        machine_(machine),
        plan_(plan_of(problem.plan)),
        tiles_(problem.plan.images * plan_.tiles_down * plan_.tiles_across),
        channels_(problem.plan.channels),
        columns_(problem.plan.columns) {}

  HeavySchedule schedule() && {
    if (problem_.is_weight_gradient) {
      correlate();
    } else {
      plan_.channels = cut_by(channels_, kChannelBlock, kWinogradGrain);
      3 * tiles_ > 2 * columns_ ? convolve_many_tiles() : convolve_few_tiles();
    }
    return std::move(schedule_);
  }

 private:
  Int strip() const { return std::max(machine_.tile_columns, kWinogradGrain); }
  Int products() const { return kWinogradPoints * tiles_ * channels_ * columns_; }
  void reserve(Int elements) { schedule_.workspace_bytes = elements * machine_.real_bytes; }

  /// Parts of `size` at most, and so many that each thread gets as many tasks when there are `others` for each part.
  Cut cut_evenly(Int extent, Int size, Int multiple, Int others) const {
    return cut_into(extent, round_up(ceil_div(extent, size), ceil_div(machine_.threads, others)), multiple);
  }

  void add_call(Stage stage, Int tasks, Int multiply_adds, const Places& scratch) {
    plan_.stage = stage;
    Call call = make_call({"convolution/winograd", "Winograd"},
                          {problem_.source, problem_.filter, problem_.target, workspace_at(0, machine_)}, tasks,
                          multiply_adds, machine_);
    append(call, plan_);
    append_epilogue(call, epilogue_);
    call.scratch_bytes = scratch.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  void convolve(Places scratch) {
    plan_.sums_place = scratch.take(points_size(plan_.tiles.size, plan_.column_block));
    add_call(Stage::convolve, plan_.tiles.parts * plan_.columns.parts, products(), scratch);
  }

  void convolve_many_tiles() {
    plan_.shared = Stage::transform_filter;
    plan_.column_block = cut_by(columns_, kChannelBlock / 2, strip()).size;
    // Each task reads the whole filter. One too large for the L3 cache needs more tiles to repay that.
    const bool is_huge = channels_ * columns_ > kMostCachedWeights;
    plan_.tiles = cut_evenly(tiles_, is_huge ? 2 * kTileBlock : kTileBlock, abi::kTileRows, 1);
    plan_.columns = cut_into(columns_, std::max<Int>(machine_.threads / plan_.tiles.parts, 1), plan_.column_block);
    const Int blocks = ceil_div(columns_, plan_.column_block) * plan_.channels.parts;
    add_call(Stage::transform_filter, blocks, channels_ * columns_ * kTransformCost, {});
    reserve(blocks * points_size(plan_.channels.size, plan_.column_block));

    Places scratch;
    scratch.take(plan_.channels.parts * points_size(plan_.tiles.size, plan_.channels.size));
    convolve(scratch);
  }

  void convolve_few_tiles() {
    plan_.shared = Stage::transform_source;
    plan_.column_block = strip();
    plan_.columns = cut_evenly(columns_, 4 * strip(), plan_.column_block, 1);
    plan_.tiles = cut_by(tiles_, 8);
    add_call(Stage::transform_source, plan_.channels.parts * plan_.tiles.parts, tiles_ * channels_ * kTransformCost,
             {});
    reserve(plan_.channels.parts * points_size(tiles_, plan_.channels.size));

    plan_.tiles = cut_by(tiles_, 4 * kTileBlock, 2);
    Places scratch;
    plan_.right_place = scratch.take(points_size(plan_.channels.size, plan_.column_block));
    convolve(scratch);
  }

  void correlate() {
    const Int weights = 9 * channels_ * columns_;
    plan_.tiles = cut_into(tiles_, cut_depth(8 * tiles_, weights).parts);
    plan_.tile_block = cut_by(plan_.tiles.size, kChannelBlock).size;
    plan_.columns = cut_by(columns_, kChannelBlock, strip());
    const bool keeps_sums = plan_.tiles.size > plan_.tile_block;
    plan_.channels = cut_evenly(channels_, keeps_sums ? kChannelBlock : 2 * kChannelBlock, kWinogradGrain,
                                plan_.tiles.parts * plan_.columns.parts);

    Places scratch;
    scratch.take(points_size(plan_.tile_block, abi::padded_stride(plan_.channels.size)));
    plan_.right_place = scratch.take(points_size(plan_.tile_block, plan_.columns.size));
    plan_.sums_place = scratch.take((keeps_sums ? plan_.channels.size / kWinogradGrain : 1) *
                                    points_size(kWinogradGrain, plan_.columns.size));
    add_call(Stage::correlate, plan_.tiles.parts * plan_.columns.parts * plan_.channels.parts, products(), scratch);
    if (plan_.tiles.parts == 1) return;
    add_call(Stage::add_partials, channels_ / kWinogradGrain, weights * (8 + plan_.tiles.parts), {});
    reserve(plan_.tiles.parts * weights);
  }

  const ConvolutionProblem& problem_;
  const std::optional<Epilogue>& epilogue_;
  const Machine& machine_;
  WinogradPlan plan_;
  Int tiles_, channels_, columns_;
  HeavySchedule schedule_;
};

}  // namespace

bool suits_winograd(const abi::ConvolutionPlan& plan, Dtype dtype) {
  const auto is_plain = [](const abi::ConvolutionAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const auto is_wide = [](Int count) { return count % kWinogradGrain == 0; };
  const abi::ConvolutionAxis& outer = plan.axes[0];
  const bool is_flat = outer.taps == 1 && outer.source_size == 1 && outer.target_size == 1 && outer.padding == 0;
  return dtype != Dtype::float64 && plan.groups == 1 && is_flat && is_plain(plan.axes[1]) && is_plain(plan.axes[2]) &&
         is_wide(plan.channels) && is_wide(plan.columns);
}

HeavySchedule schedule_winograd(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine) {
  return WinogradScheduler(problem, node, machine).schedule();
}

}  // namespace jute::jit::heavy
