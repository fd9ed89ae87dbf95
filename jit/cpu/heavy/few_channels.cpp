#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/convolution/few_channels_params.h"
#include "jit/cpu/heavy/convolution.h"

namespace jute::jit::heavy {
namespace {

using abi::padded_stride;
using abi::PlanarAxis;
using abi::PlanarPlan;
using Stage = abi::PlanarStage;

/// How far from a target's place its first and its last source lie.
Int lowest_of(const PlanarAxis& axis) { return axis.origin + std::min<Int>((axis.taps - 1) * axis.tap_step, 0); }
Int highest_of(const PlanarAxis& axis) { return axis.origin + std::max<Int>((axis.taps - 1) * axis.tap_step, 0); }

PlanarAxis axis_of(const abi::ConvolutionPlan& plan, int number) {
  const abi::ConvolutionAxis& sizes = plan.axes[number];
  const Int sign = plan.transposed != 0 ? -1 : 1;
  PlanarAxis axis{.origin = -sign * sizes.padding,
                  .taps = sizes.taps,
                  .tap_step = sign * sizes.dilation,
                  .filter_stride = plan.filter.taps[number]};
  axis.pitch = std::max(sizes.source_size - std::min<Int>(lowest_of(axis), 0),
                        sizes.target_size + std::max<Int>(highest_of(axis), 0));
  return axis;
}

PlanarPlan plan_of(const abi::ConvolutionPlan& direct) {
  const abi::ConvolutionAxis& down = direct.axes[1];
  const abi::ConvolutionAxis& across = direct.axes[2];
  const Int line = across.target_size * direct.columns;
  PlanarPlan plan{
      .down = axis_of(direct, 1),
      .across = axis_of(direct, 2),
      .source = {down.source_size, across.source_size, direct.image_stride, down.source_stride, across.source_stride},
      .target = {down.target_size, across.target_size, down.target_size * line, line, direct.columns},
      .images = direct.images,
      .channels = direct.channels,
      .columns = direct.columns,
      .channel_stride = direct.filter.channel,
      .column_stride = direct.filter.column};
  plan.lowest = (lowest_of(plan.down) * plan.across.pitch) + lowest_of(plan.across);
  plan.highest = (highest_of(plan.down) * plan.across.pitch) + highest_of(plan.across);
  return plan;
}

}  // namespace

bool suits_planes(const ConvolutionProblem& problem, const Machine& machine) {
  const abi::ConvolutionPlan& plan = problem.plan;
  const abi::ConvolutionAxis& deep = plan.axes[0];
  const bool is_flat = deep.taps == 1 && deep.padding == 0 && deep.source_size == 1 && deep.target_size == 1;
  const bool is_dense = std::ranges::all_of(plan.axes, [](const auto& axis) { return axis.stride == 1; });
  if (is_half(machine.dtype) || plan.groups > 1 || plan.taps == 1 || !is_flat || !is_dense) return false;
  if (axis_of(plan, 1).pitch * axis_of(plan, 2).pitch * plan.images > 2 * problem.pixels) return false;
  // Otherwise the products of patches fill their vectors, or have enough to do for each patch that they copy.
  const bool leaves_lanes_idle = 5 * plan.columns < 4 * round_up(plan.columns, machine.width);
  const bool is_shallow = plan.channels < machine.width && plan.columns <= machine.width;
  return (leaves_lanes_idle || is_shallow) && (!problem.is_weight_gradient || plan.columns < 2 * machine.width);
}

HeavySchedule schedule_planar(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine) {
  PlanarPlan plan = plan_of(problem.plan);
  const Int depth = plan.channels * problem.plan.taps;
  const Int places = plan.images * plan.down.pitch * plan.across.pitch;
  const Int margin = plan.highest - plan.lowest;
  const Int shortest = problem.is_weight_gradient ? 1024 : 256;  // Each block's dot products end in a sum of lanes.
  // A block's planes stay in the L2 cache, unless copying its margin would then be most of the work.
  const Int fitting = machine.block_elements / 4 / (plan.channels + plan.columns);
  const Int block = std::max(std::clamp<Int>(fitting, shortest, 2048), margin);
  if (problem.is_weight_gradient) {
    plan.places = cut_depth(places, depth * plan.columns);
    plan.column_parts = cut_into(plan.columns, ceil_div(machine.threads, plan.places.parts), abi::kPlanarColumns);
  } else {
    plan.places = cut_into(places, round_up(ceil_div(places, block), machine.threads), machine.tile_columns);
    plan.column_parts = cut_into(plan.columns, 1);
  }
  plan.block = cut_by(plan.places.size, block, machine.tile_columns).size;
  plan.source_stride = padded_stride(plan.block + margin);
  plan.target_stride = padded_stride(plan.block);

  Places scratch;
  scratch.take(depth * Int{sizeof(abi::PlanarStep)} / machine.real_bytes);
  plan.pixels_place = scratch.take(plan.source_stride * Int{sizeof(void*)} / machine.real_bytes);
  plan.source_place = scratch.take(plan.channels * plan.source_stride);
  plan.target_place = scratch.take((plan.column_parts.size + abi::kTileRows) * plan.target_stride);

  HeavySchedule schedule;
  const auto add_call = [&](Stage stage, Int tasks, Int multiply_adds) {
    plan.stage = stage;
    Call call = make_call({"convolution/few_channels", "Planar"},
                          {problem.source, problem.filter, problem.target, workspace_at(0, machine)}, tasks,
                          multiply_adds, machine);
    append(call, plan);
    append_epilogue(call, node.epilogue);
    call.scratch_bytes = scratch.bytes(machine);
    schedule.calls.push_back(std::move(call));
  };
  add_call(problem.is_weight_gradient ? Stage::correlate : Stage::convolve, plan.places.parts * plan.column_parts.parts,
           places * (depth + machine.width) * plan.columns);
  if (problem.is_weight_gradient) {
    add_call(Stage::add_partials, plan.columns, depth * plan.columns * (plan.places.parts + (4 * machine.width)));
    schedule.workspace_bytes = plan.places.parts * plan.columns * padded_stride(depth) * machine.real_bytes;
  }
  return schedule;
}

}  // namespace jute::jit::heavy
