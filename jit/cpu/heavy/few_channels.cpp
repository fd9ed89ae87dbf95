/// The schedule of convolutions whose channels do not fill vectors.
#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/convolution/few_channels_params.h"
#include "jit/cpu/heavy/convolution.h"

namespace jute::jit::heavy {
namespace {

using abi::FewChannelsAxis;
using abi::FewChannelsParams;
using abi::padded_stride;
using Mode = abi::FewChannelsMode;

/// These two return the distance from a target position to the first and to the last source position that it reads.
Int lowest_of(const FewChannelsAxis& axis) { return axis.origin + std::min<Int>((axis.taps - 1) * axis.tap_step, 0); }
Int highest_of(const FewChannelsAxis& axis) { return axis.origin + std::max<Int>((axis.taps - 1) * axis.tap_step, 0); }

FewChannelsAxis axis_of(const abi::ConvolutionParams& params, int number) {
  const abi::ConvolutionAxis& sizes = params.axes[number];
  const Int sign = params.transposed != 0 ? -1 : 1;
  FewChannelsAxis axis{.origin = -sign * sizes.padding,
                       .taps = sizes.taps,
                       .tap_step = sign * sizes.dilation,
                       .filter_stride = params.filter.taps[number]};
  axis.pitch = std::max(sizes.source_size - std::min<Int>(lowest_of(axis), 0),
                        sizes.target_size + std::max<Int>(highest_of(axis), 0));
  return axis;
}

FewChannelsParams params_of(const abi::ConvolutionParams& direct) {
  const abi::ConvolutionAxis& down = direct.axes[1];
  const abi::ConvolutionAxis& across = direct.axes[2];
  const Int line = across.target_size * direct.columns;
  FewChannelsParams params{
      .down = axis_of(direct, 1),
      .across = axis_of(direct, 2),
      .source = {down.source_size, across.source_size, direct.image_stride, down.source_stride, across.source_stride},
      .target = {down.target_size, across.target_size, down.target_size * line, line, direct.columns},
      .images = direct.images,
      .channels = direct.channels,
      .columns = direct.columns,
      .channel_stride = direct.filter.channel,
      .column_stride = direct.filter.column};
  params.lowest = (lowest_of(params.down) * params.across.pitch) + lowest_of(params.across);
  params.highest = (highest_of(params.down) * params.across.pitch) + highest_of(params.across);
  return params;
}

}  // namespace

bool suits_few_channels(const ConvolutionProblem& problem, const Machine& machine) {
  const abi::ConvolutionParams& params = problem.params;
  const abi::ConvolutionAxis& deep = params.axes[0];
  const bool is_flat = deep.taps == 1 && deep.padding == 0 && deep.source_size == 1 && deep.target_size == 1;
  const bool is_dense = std::ranges::all_of(params.axes, [](const auto& axis) { return axis.stride == 1; });
  if (is_half(machine.dtype) || params.groups > 1 || params.taps == 1 || !is_flat || !is_dense) return false;
  if (axis_of(params, 1).pitch * axis_of(params, 2).pitch * params.images > 2 * problem.pixels) return false;
  // The general kernel is better if it fills its vectors and has enough work for each patch that it copies.
  const bool leaves_lanes_idle = 5 * params.columns < 4 * round_up(params.columns, machine.width);
  const bool is_shallow = params.channels < machine.width && params.columns <= machine.width;
  return (leaves_lanes_idle || is_shallow) && (!problem.is_weight_gradient || params.columns < 2 * machine.width);
}

HeavySchedule schedule_few_channels(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine) {
  FewChannelsParams params = params_of(problem.params);
  const Int depth = params.channels * problem.params.taps;
  const Int positions = params.images * params.down.pitch * params.across.pitch;
  const Int margin = params.highest - params.lowest;
  // The gradient's blocks are longer, because each of a block's dot products ends in a sum across lanes.
  const Int shortest = problem.is_weight_gradient ? 1024 : 256;
  // A block's planes stay in the L2 cache, unless copying its margin would then be most of the work.
  const Int fitting = machine.block_elements / 4 / (params.channels + params.columns);
  const Int block = std::max(std::clamp<Int>(fitting, shortest, 2048), margin);
  if (problem.is_weight_gradient) {
    params.positions = cut_depth(positions, depth * params.columns);
    params.column_parts =
        cut_into(params.columns, ceil_div(machine.threads, params.positions.parts), abi::kFewChannelsColumns);
  } else {
    params.positions = cut_into(positions, round_up(ceil_div(positions, block), machine.threads), machine.tile_columns);
    params.column_parts = cut_into(params.columns, 1);
  }
  params.block = cut_by(params.positions.size, block, machine.tile_columns).size;
  params.source_stride = padded_stride(params.block + margin);
  params.target_stride = padded_stride(params.block);

  ScratchLayout scratch;
  scratch.take(depth * Int{sizeof(abi::FewChannelsStep)} / machine.accumulator_bytes);
  params.pixels_offset = scratch.take(params.source_stride * Int{sizeof(void*)} / machine.accumulator_bytes);
  params.source_offset = scratch.take(params.channels * params.source_stride);
  params.target_offset = scratch.take((params.column_parts.size + abi::kTileRows) * params.target_stride);

  HeavySchedule schedule;
  const auto add_call = [&](Mode mode, Int tasks, Int multiply_adds) {
    params.mode = mode;
    Call call = make_call({"convolution/few_channels", "FewChannels"},
                          {problem.source, problem.filter, problem.target, workspace_at(0, machine)}, tasks,
                          multiply_adds, machine);
    append(call, params);
    append_epilogue(call, node.epilogue);
    call.scratch_bytes = scratch.bytes(machine);
    schedule.calls.push_back(std::move(call));
  };
  add_call(problem.is_weight_gradient ? Mode::correlate : Mode::convolve,
           params.positions.parts * params.column_parts.parts, positions * (depth + machine.width) * params.columns);
  if (problem.is_weight_gradient) {
    add_call(Mode::add_partials, params.columns,
             depth * params.columns * (params.positions.parts + (4 * machine.width)));
    schedule.workspace_bytes =
        params.positions.parts * params.columns * padded_stride(depth) * machine.accumulator_bytes;
  }
  return schedule;
}

}  // namespace jute::jit::heavy
