#include "jit/cpu/heavy/convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace jute::jit::heavy {
namespace {

using abi::ConvolutionPlan;
using abi::kSpatialAxes;
using abi::padded_stride;
using Stage = abi::ConvolutionStage;

void merge_filter_taps(ConvolutionPlan& plan) {
  constexpr int kLast = kSpatialAxes - 1;
  Int* const strides = plan.filter.taps;
  for (int axis = kLast - 1; axis >= 0; --axis) {
    if (plan.filter_taps[kLast] == 1) strides[kLast] = strides[axis];
    if (plan.filter_taps[axis] > 1 && strides[axis] != plan.filter_taps[kLast] * strides[kLast]) return;
    plan.filter_taps[kLast] *= std::exchange(plan.filter_taps[axis], 1);
  }
}

ConvolutionProblem problem_of(const HeavyNode& node) {
  const Convolution& convolution = node.operation.convolution();
  const bool transposed = node.operation.kind == Kind::convolution_image_gradient;
  const bool is_weight_gradient = node.operation.kind == Kind::convolution_weight_gradient;
  const View& source = node.operands[0];
  const View& filter = is_weight_gradient ? node.result : node.operands[1];
  const View& target = is_weight_gradient ? node.operands[1] : node.result;
  const int rank = source.shape.rank() - 2;

  ConvolutionPlan plan{};
  plan.transposed = transposed ? 1 : 0;
  plan.images = source.shape[0];
  plan.image_stride = source.strides[0];
  plan.groups = convolution.groups;
  plan.channels = source.shape.back() / plan.groups;
  plan.columns = target.shape.back() / plan.groups;
  plan.taps = plan.phases = 1;
  for (int padded = 0; padded < kSpatialAxes; ++padded) {
    abi::ConvolutionAxis& axis = plan.axes[padded];
    axis = {1, 0, 1, 1, 1, 0, 1, 1, 1};
    if (const int i = padded - (kSpatialAxes - rank); i >= 0) {
      const Int stride = convolution.stride[i];
      axis = {.source_size = source.shape[i + 1],
              .source_stride = source.strides[i + 1],
              .target_size = target.shape[i + 1],
              .taps = filter.shape[i],
              .stride = stride,
              .padding = convolution.padding[i],
              .dilation = convolution.dilation[i],
              .phases = transposed ? std::min(stride, target.shape[i + 1]) : 1,
              .tap_skip = transposed ? stride / std::gcd(stride, convolution.dilation[i]) : 1};
      plan.filter.taps[padded] = filter.strides[i];
    }
    plan.filter_taps[padded] = axis.taps;
    plan.taps *= axis.taps;
    plan.phases *= axis.phases;
  }
  merge_filter_taps(plan);

  const Int outputs = filter.shape.back() / plan.groups;
  plan.filter.channel = filter.strides[transposed ? rank + 1 : rank];
  plan.filter.column = filter.strides[transposed ? rank : rank + 1];
  plan.filter.group = outputs * filter.strides[rank + 1];
  return {source.address, filter.address,     target.address,
          plan,           is_weight_gradient, target.shape.numel() / target.shape.back()};
}

/// The matmul that a 1x1 convolution of dense operands is.
std::optional<HeavyNode> as_matmul(const ConvolutionProblem& problem, const HeavyNode& node) {
  const ConvolutionPlan& plan = problem.plan;
  Int dense_stride = plan.channels;
  for (int i = kSpatialAxes - 1; i >= 0; --i) {
    const abi::ConvolutionAxis& axis = plan.axes[i];
    if (axis.taps != 1 || axis.stride != 1 || axis.padding != 0 || axis.source_size != axis.target_size) return {};
    if (axis.source_size > 1 && axis.source_stride != dense_stride) return {};
    dense_stride *= axis.source_size;
  }
  if (plan.groups > 1 || (plan.images > 1 && plan.image_stride != dense_stride)) return {};

  const View source{problem.source, {problem.pixels, plan.channels}, {plan.channels, 1}};
  const View filter{problem.filter, {plan.channels, plan.columns}, {plan.filter.channel, plan.filter.column}};
  const View target{problem.target, {problem.pixels, plan.columns}, {plan.columns, 1}};
  const auto transposed = [](const View& view) {
    return View{view.address, {view.shape[1], view.shape[0]}, {view.strides[1], view.strides[0]}};
  };
  const auto product = [&](const View& left, const View& right, const View& result) {
    return HeavyNode{{.kind = Kind::matmul}, node.dtype, {left, right}, result, node.epilogue};
  };
  if (!problem.is_weight_gradient) return product(source, filter, target);
  if (plan.filter.column == 1) return product(transposed(source), target, filter);
  return product(transposed(target), source, transposed(filter));
}

/// Whether depthwise.h takes it.
bool has_narrow_groups(const ConvolutionPlan& plan, const Machine& machine) {
  return plan.groups > 1 && plan.channels == plan.columns && plan.channels <= 8 && machine.width % plan.channels == 0;
}

/// Whether thin.h takes it.
bool is_thin(const ConvolutionProblem& problem) {
  return !problem.is_weight_gradient && problem.plan.groups == 1 && problem.plan.columns <= 4 &&
         problem.plan.channels >= 8;
}

class ConvolutionScheduler {
 public:
  ConvolutionScheduler(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine)
      : problem_(problem), epilogue_(node.epilogue), machine_(machine), plan_(problem.plan) {
    if (problem.is_weight_gradient) plan_.cuts.depth = cut_depth(problem.pixels, weights());
  }

  HeavySchedule as_products() && {
    kernel_ = {"convolution/convolution", "Convolution"};
    plan_.strips = {plan_.columns, machine_.tile_columns, ceil_div(plan_.columns, machine_.tile_columns)};
    plan_.filter_channels = cut_by(plan_.channels, ceil_div(1024, plan_.taps));
    const Int copy_tasks = plan_.groups * plan_.strips.parts * plan_.filter_channels.parts;
    Places buffer;
    buffer.take(plan_.filter_channels.size * plan_.taps * plan_.strips.size);
    if (problem_.is_weight_gradient) {
      correlate();
      copy_filter(Stage::unpack_filter, copy_tasks, buffer);
      reserve(plan_.cuts.depth.parts * plan_.groups * patch_size() * padded_stride(plan_.columns));
    } else {
      copy_filter(Stage::pack_filter, copy_tasks, buffer);
      convolve();
      reserve(plan_.groups * plan_.strips.parts * (patch_size() + 1) * plan_.strips.size);
    }
    return std::move(schedule_);
  }

  HeavySchedule across_groups() && {
    kernel_ = {"convolution/depthwise", "Depthwise", ", " + std::to_string(plan_.channels)};
    const Int columns = plan_.groups * plan_.columns;
    const Int multiple = 4 * machine_.width;
    // A task's filter fills half of L1 at most.
    const Int parts = ceil_div(columns * patch_size() * machine_.real_bytes, kL1Bytes / 2);
    const Int multiply_adds = 3 * problem_.pixels / plan_.phases * patch_size() * round_up(columns, machine_.width);
    abi::ProductCuts& cuts = plan_.cuts;
    plan_.strips = cut_into(columns, parts, multiple);
    Places scratch = scratch_for(patch_size());
    if (problem_.is_weight_gradient) {
      cuts.columns = cut_into(columns, round_up(parts, ceil_div(machine_.threads, cuts.depth.parts)), multiple);
      plan_.sums_place = scratch.take(patch_size() * padded_stride(cuts.columns.size));
      add_call(Stage::correlate, cuts.columns.parts * cuts.depth.parts, multiply_adds, scratch);
      copy_filter(Stage::unpack_filter, plan_.strips.parts);
    } else {
      copy_filter(Stage::pack_filter, plan_.strips.parts);
      cuts.columns = plan_.strips;
      cuts.rows = cut_by(phase_pixels(), ceil_div(machine_.block_elements / 4, cuts.columns.size));
      add_call(Stage::convolve, plan_.phases * cuts.columns.parts * cuts.rows.parts, multiply_adds, scratch);
    }
    reserve(std::max<Int>(cuts.depth.parts, 1) * patch_size() * padded_stride(columns));
    return std::move(schedule_);
  }

  HeavySchedule along_channels() && {
    kernel_ = {"convolution/few_outputs", "Thin", ", " + std::to_string(plan_.columns)};
    copy_filter(Stage::pack_filter, 1);
    plan_.cuts.rows = cut_by(phase_pixels(), 256);
    add_call(Stage::convolve, plan_.phases * plan_.cuts.rows.parts, 2 * problem_.pixels / plan_.phases * weights(),
             scratch_for(patch_size()));
    reserve(plan_.taps * plan_.columns * padded_stride(plan_.channels));
    return std::move(schedule_);
  }

 private:
  Int patch_size() const { return plan_.taps * plan_.channels; }
  Int weights() const { return plan_.groups * patch_size() * plan_.columns; }
  Int multiply_adds() const {
    return problem_.pixels / plan_.phases * plan_.groups * patch_size() * round_up(plan_.columns, machine_.width);
  }

  /// Of the first phase, which has the most.
  Int phase_pixels() const {
    Int pixels = plan_.images;
    for (const abi::ConvolutionAxis& axis : plan_.axes) pixels *= ceil_div(axis.target_size, axis.phases);
    return pixels;
  }

  void reserve(Int elements) { schedule_.workspace_bytes = elements * machine_.real_bytes; }

  /// A scratch that starts with the lists of runs for so many columns of the patches.
  Places scratch_for(Int columns) const {
    Places scratch;
    const Int taps = (columns / plan_.channels) + 2;
    scratch.take(2 * taps * Int{sizeof(abi::Run)} / machine_.real_bytes);
    return scratch;
  }

  void add_call(Stage stage, Int tasks, Int multiply_adds, const Places& scratch) {
    plan_.stage = stage;
    Call call = make_call(kernel_, {problem_.source, problem_.filter, problem_.target, workspace_at(0, machine_)},
                          tasks, multiply_adds, machine_);
    append(call, plan_);
    append_epilogue(call, epilogue_);
    call.scratch_bytes = scratch.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  void copy_filter(Stage stage, Int tasks, const Places& scratch = {}) {
    add_call(stage, tasks, weights() * (8 + plan_.cuts.depth.parts), scratch);
  }

  void convolve() {
    abi::ProductCuts& cuts = plan_.cuts;
    const bool half = is_half(machine_.dtype);
    cuts.depth_block = cut_by(plan_.phases == 1 ? patch_size() : plan_.channels, kDepthBlock, 16).size;
    cuts.row_block = 4 * abi::kTileRows;
    cut_product(cuts,
                {.rows = phase_pixels(),
                 .columns = plan_.columns,
                 .count = plan_.groups,
                 .depth = patch_size(),
                 .most_rows = 8 * kRowBlock,
                 .most_columns = std::min<Int>(machine_.block_elements / cuts.depth_block, 512),
                 .left_cost = 8,
                 .right_cost = 4},
                machine_);
    Places scratch = scratch_for(cuts.depth_block);
    plan_.left_place = scratch.take(cuts.row_block * padded_stride(cuts.depth_block + machine_.width));
    if (half || plan_.phases > 1) plan_.sums_place = scratch.take(cuts.rows.size * padded_stride(cuts.columns.size));
    add_call(Stage::convolve, plan_.groups * plan_.phases * cuts.columns.parts * cuts.rows.parts, multiply_adds(),
             scratch);
  }

  void correlate() {
    abi::ProductCuts& cuts = plan_.cuts;
    // The patches are read down their columns, a cache line for each pixel, so fewer pixels fit in L1.
    cuts.depth_block = cut_by(cuts.depth.size, kDepthBlock / 2).size;
    cuts.row_block = 4 * kRowBlock;
    cut_product(cuts,
                {.rows = patch_size(),
                 .columns = plan_.columns,
                 .count = plan_.groups * cuts.depth.parts,
                 .depth = cuts.depth.size,
                 .most_rows = patch_size(),
                 .most_columns = std::min<Int>(machine_.block_elements / 2 / cuts.depth_block, 512),
                 .left_cost = 8,
                 .right_cost = 8},
                machine_);
    Places scratch = scratch_for(cuts.row_block);
    plan_.left_place = scratch.take(cuts.depth_block * padded_stride(cuts.row_block + machine_.width));
    plan_.right_place = scratch.take(strips_size(cuts.depth_block, cuts.columns.size, machine_));
    add_call(Stage::correlate, cuts.depth.parts * plan_.groups * cuts.rows.parts * cuts.columns.parts, multiply_adds(),
             scratch);
  }

  const ConvolutionProblem& problem_;
  const std::optional<Epilogue>& epilogue_;
  const Machine& machine_;
  ConvolutionPlan plan_;
  Template kernel_;
  HeavySchedule schedule_;
};

}  // namespace

HeavySchedule schedule_convolution(const HeavyNode& node, const Machine& machine) {
  const ConvolutionProblem problem = problem_of(node);
  if (suits_winograd(problem.plan, node.dtype)) return schedule_winograd(problem, node, machine);
  if (const auto matmul = as_matmul(problem, node)) return schedule_matmul(*matmul, machine);
  ConvolutionScheduler scheduler(problem, node, machine);
  if (has_narrow_groups(problem.plan, machine)) return std::move(scheduler).across_groups();
  if (is_thin(problem)) return std::move(scheduler).along_channels();
  if (suits_planes(problem, machine)) return schedule_planar(problem, node, machine);
  return std::move(scheduler).as_products();
}

}  // namespace jute::jit::heavy
