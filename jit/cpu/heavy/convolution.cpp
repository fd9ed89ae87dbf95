#include "jit/cpu/heavy/convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace jute::jit::heavy {
namespace {

using abi::ConvolutionParams;
using abi::kSpatialAxes;
using abi::padded_stride;
using Mode = abi::ConvolutionMode;

/// Merges the filter's outer tap axes into the last one while their strides allow, so that copies take longer runs.
void merge_filter_taps(ConvolutionParams& params) {
  constexpr int kLast = kSpatialAxes - 1;
  Int* const strides = params.filter.taps;
  for (int axis = kLast - 1; axis >= 0; --axis) {
    if (params.filter_taps[kLast] == 1) strides[kLast] = strides[axis];
    if (params.filter_taps[axis] > 1 && strides[axis] != params.filter_taps[kLast] * strides[kLast]) return;
    params.filter_taps[kLast] *= std::exchange(params.filter_taps[axis], 1);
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

  ConvolutionParams params{};
  params.transposed = transposed ? 1 : 0;
  params.images = source.shape[0];
  params.image_stride = source.strides[0];
  params.groups = convolution.groups;
  params.channels = source.shape.back() / params.groups;
  params.columns = target.shape.back() / params.groups;
  params.taps = params.phases = 1;
  for (int padded = 0; padded < kSpatialAxes; ++padded) {
    abi::ConvolutionAxis& axis = params.axes[padded];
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
      params.filter.taps[padded] = filter.strides[i];
    }
    params.filter_taps[padded] = axis.taps;
    params.taps *= axis.taps;
    params.phases *= axis.phases;
  }
  merge_filter_taps(params);

  const Int outputs = filter.shape.back() / params.groups;
  params.filter.channel = filter.strides[transposed ? rank + 1 : rank];
  params.filter.column = filter.strides[transposed ? rank : rank + 1];
  params.filter.group = outputs * filter.strides[rank + 1];
  return {source.address, filter.address,     target.address,
          params,         is_weight_gradient, target.shape.numel() / target.shape.back()};
}

/// Returns the equivalent matmul, if this is a 1x1 convolution of dense operands.
std::optional<HeavyNode> as_matmul(const ConvolutionProblem& problem, const HeavyNode& node) {
  const ConvolutionParams& params = problem.params;
  Int dense_stride = params.channels;
  for (int i = kSpatialAxes - 1; i >= 0; --i) {
    const abi::ConvolutionAxis& axis = params.axes[i];
    if (axis.taps != 1 || axis.stride != 1 || axis.padding != 0 || axis.source_size != axis.target_size) return {};
    if (axis.source_size > 1 && axis.source_stride != dense_stride) return {};
    dense_stride *= axis.source_size;
  }
  if (params.groups > 1 || (params.images > 1 && params.image_stride != dense_stride)) return {};

  const View source{problem.source, {problem.pixels, params.channels}, {params.channels, 1}};
  const View filter{problem.filter, {params.channels, params.columns}, {params.filter.channel, params.filter.column}};
  const View target{problem.target, {problem.pixels, params.columns}, {params.columns, 1}};
  const auto transposed = [](const View& view) {
    return View{view.address, {view.shape[1], view.shape[0]}, {view.strides[1], view.strides[0]}};
  };
  const auto product = [&](const View& left, const View& right, const View& result) {
    return HeavyNode{{.kind = Kind::matmul}, node.dtype, {left, right}, result, node.epilogue};
  };
  if (!problem.is_weight_gradient) return product(source, filter, target);
  if (params.filter.column == 1) return product(transposed(source), target, filter);
  return product(transposed(target), source, transposed(filter));
}

/// Whether the kernel of depthwise.h applies.
bool has_narrow_groups(const ConvolutionParams& params, const Machine& machine) {
  return params.groups > 1 && params.channels == params.columns && params.channels <= 8 &&
         machine.width % params.channels == 0;
}

/// Whether the kernel of few_outputs.h applies.
bool has_few_outputs(const ConvolutionProblem& problem) {
  return !problem.is_weight_gradient && problem.params.groups == 1 && problem.params.columns <= 4 &&
         problem.params.channels >= 8;
}

/// Schedules the three kernels that take ConvolutionParams: convolution.h, depthwise.h and few_outputs.h.
class ConvolutionScheduler {
 public:
  ConvolutionScheduler(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine)
      : problem_(problem), epilogue_(node.epilogue), machine_(machine), params_(problem.params) {
    if (problem.is_weight_gradient) params_.cuts.depth = cut_depth(problem.pixels, weights());
  }

  HeavySchedule as_products() && {
    kernel_ = {"convolution/convolution", "Convolution"};
    params_.strips = {params_.columns, machine_.tile_columns, ceil_div(params_.columns, machine_.tile_columns)};
    params_.filter_channels = cut_by(params_.channels, ceil_div(1024, params_.taps));
    const Int copy_tasks = params_.groups * params_.strips.parts * params_.filter_channels.parts;
    ScratchLayout buffer;
    buffer.take(params_.filter_channels.size * params_.taps * params_.strips.size);
    if (problem_.is_weight_gradient) {
      correlate();
      unpack_filter(copy_tasks, buffer);
      reserve(params_.cuts.depth.parts * params_.groups * patch_size() * padded_stride(params_.columns));
    } else {
      pack_filter(copy_tasks, buffer);
      convolve();
      reserve(params_.groups * params_.strips.parts * (patch_size() + 1) * params_.strips.size);
    }
    return std::move(schedule_);
  }

  HeavySchedule across_groups() && {
    kernel_ = {"convolution/depthwise", "Depthwise", ", " + std::to_string(params_.channels)};
    const Int columns = params_.groups * params_.columns;
    const auto cut_columns = [&](Int count) {
      return cut_into(columns, count, columns >= 4 * machine_.width * count ? 4 * machine_.width : machine_.width);
    };
    // A task's part of the filter fills at most half of L1.
    const Int parts = ceil_div(columns * patch_size() * machine_.accumulator_bytes, kL1Bytes / 2);
    const Int multiply_adds = 3 * problem_.pixels / params_.phases * patch_size() * round_up(columns, machine_.width);
    abi::ProductCuts& cuts = params_.cuts;
    params_.strips = cut_columns(machine_.threads);
    ScratchLayout scratch = scratch_for(patch_size());
    if (problem_.is_weight_gradient) {
      // These partial sums are small, so shorter parts repay them.
      cuts.depth = cut_into(problem_.pixels, cut_depth(4 * problem_.pixels, weights()).parts);
      cuts.columns = cut_columns(round_up(parts, ceil_div(machine_.threads, cuts.depth.parts)));
      params_.sums_offset = scratch.take(patch_size() * padded_stride(cuts.columns.size));
      add_call(Mode::correlate, cuts.columns.parts * cuts.depth.parts, multiply_adds, scratch);
      unpack_filter(params_.strips.parts);
    } else {
      pack_filter(params_.strips.parts);
      cuts.columns = cut_into(columns, parts, 4 * machine_.width);
      const Int blocks = ceil_div(phase_pixels() * cuts.columns.size, machine_.block_elements / 4);
      cuts.rows = cut_into(phase_pixels(), round_up(blocks, std::max<Int>(machine_.threads / cuts.columns.parts, 1)));
      add_call(Mode::convolve, params_.phases * cuts.columns.parts * cuts.rows.parts, multiply_adds, scratch);
    }
    reserve(std::max<Int>(cuts.depth.parts, 1) * patch_size() * padded_stride(columns));
    return std::move(schedule_);
  }

  HeavySchedule along_channels() && {
    kernel_ = {"convolution/few_outputs", "FewOutputs", ", " + std::to_string(params_.columns)};
    pack_filter(1);
    params_.cuts.rows = cut_by(phase_pixels(), 256);
    add_call(Mode::convolve, params_.phases * params_.cuts.rows.parts, 2 * problem_.pixels / params_.phases * weights(),
             scratch_for(patch_size()));
    reserve(params_.taps * params_.columns * padded_stride(params_.channels));
    return std::move(schedule_);
  }

 private:
  Int patch_size() const { return params_.taps * params_.channels; }
  Int weights() const { return params_.groups * patch_size() * params_.columns; }
  Int multiply_adds() const {
    return problem_.pixels / params_.phases * params_.groups * patch_size() * round_up(params_.columns, machine_.width);
  }

  /// Returns the number of pixels in the first phase, which has the most.
  Int phase_pixels() const {
    Int pixels = params_.images;
    for (const abi::ConvolutionAxis& axis : params_.axes) pixels *= ceil_div(axis.target_size, axis.phases);
    return pixels;
  }

  /// The workspace holds the packed weights, or the partial sums of their gradient.
  Argument workspace() const {
    return {.base = problem_.is_weight_gradient ? Argument::Base::workspace : Argument::Base::packed};
  }

  void reserve(Int elements) {
    schedule_.workspace_bytes = elements * machine_.accumulator_bytes;
    if (problem_.is_weight_gradient) return;
    schedule_.packing = {problem_.filter, workspace_at(0, machine_), schedule_.workspace_bytes};
  }

  /// Returns a scratch layout that starts with the lists of runs for `columns` columns of the patches.
  ScratchLayout scratch_for(Int columns) const {
    ScratchLayout scratch;
    const Int taps = (columns / params_.channels) + 2;
    scratch.take(2 * taps * Int{sizeof(abi::Run)} / machine_.accumulator_bytes);
    return scratch;
  }

  void add_call(Mode mode, Int tasks, Int multiply_adds, const ScratchLayout& scratch) {
    params_.mode = mode;
    Call call = make_call(kernel_, {problem_.source, problem_.filter, problem_.target, workspace()}, tasks,
                          multiply_adds, machine_);
    append(call, params_);
    append_epilogue(call, epilogue_);
    call.scratch_bytes = scratch.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  /// This Call is told nothing of the images, so that images of every size share the packed weights.
  void pack_filter(Int tasks, const ScratchLayout& scratch = {}) {
    ConvolutionParams params = params_;
    params.mode = Mode::pack_filter;
    params.images = params.image_stride = params.phases = 0;
    std::ranges::fill(params.axes, abi::ConvolutionAxis{});
    Call call = make_call(kernel_, {{}, problem_.filter, {}, workspace()}, tasks, 8 * weights(), machine_);
    append(call, params);
    append_epilogue(call, std::nullopt);
    call.scratch_bytes = scratch.bytes(machine_);
    schedule_.calls.push_back(std::move(call));
  }

  void unpack_filter(Int tasks, const ScratchLayout& scratch = {}) {
    add_call(Mode::unpack_filter, tasks, weights() * (8 + params_.cuts.depth.parts), scratch);
  }

  void convolve() {
    abi::ProductCuts& cuts = params_.cuts;
    const bool half = is_half(machine_.dtype);
    cuts.depth_block = cut_by(params_.phases == 1 ? patch_size() : params_.channels, kDepthBlock, 16).size;
    // A block of patches fills the L1 cache at most.
    cuts.row_block = 4 * abi::kTileRows * std::min<Int>(kDepthBlock / cuts.depth_block, 4);
    cut_product(cuts,
                {.rows = phase_pixels(),
                 .columns = params_.columns,
                 .count = params_.groups,
                 .depth = patch_size(),
                 .most_rows = 8 * kRowBlock,
                 .most_columns = std::min<Int>(machine_.block_elements / cuts.depth_block, 512),
                 .left_cost = 8,
                 .right_cost = 4},
                machine_);
    ScratchLayout scratch = scratch_for(cuts.depth_block);
    params_.left_offset = scratch.take(cuts.row_block * padded_stride(cuts.depth_block + machine_.width));
    if (half || params_.phases > 1)
      params_.sums_offset = scratch.take(cuts.rows.size * padded_stride(cuts.columns.size));
    add_call(Mode::convolve, params_.groups * params_.phases * cuts.columns.parts * cuts.rows.parts, multiply_adds(),
             scratch);
  }

  void correlate() {
    abi::ProductCuts& cuts = params_.cuts;
    // The patches are read down their columns, a cache line for each pixel, so fewer pixels fit in L1.
    cuts.depth_block = cut_by(cuts.depth.size, kDepthBlock / 2).size;
    cuts.row_block = 4 * kRowBlock;
    cut_product(cuts,
                {.rows = patch_size(),
                 .columns = params_.columns,
                 .count = params_.groups * cuts.depth.parts,
                 .depth = cuts.depth.size,
                 .most_rows = patch_size(),
                 .most_columns = std::min<Int>(machine_.block_elements / 2 / cuts.depth_block, 512),
                 .left_cost = 8,
                 .right_cost = 8},
                machine_);
    ScratchLayout scratch = scratch_for(cuts.row_block);
    params_.left_offset = scratch.take(cuts.depth_block * padded_stride(cuts.row_block + machine_.width));
    params_.right_offset = scratch.take(strips_size(cuts.depth_block, cuts.columns.size, machine_));
    add_call(Mode::correlate, cuts.depth.parts * params_.groups * cuts.rows.parts * cuts.columns.parts, multiply_adds(),
             scratch);
  }

  const ConvolutionProblem& problem_;
  const std::optional<Epilogue>& epilogue_;
  const Machine& machine_;
  ConvolutionParams params_;
  Template kernel_;
  HeavySchedule schedule_;
};

}  // namespace

HeavySchedule schedule_convolution(const HeavyNode& node, const Machine& machine) {
  const ConvolutionProblem problem = problem_of(node);
  if (suits_winograd(problem.params, node.dtype)) return schedule_winograd(problem, node, machine);
  if (const auto matmul = as_matmul(problem, node)) return schedule_matmul(*matmul, machine);
  ConvolutionScheduler scheduler(problem, node, machine);
  if (has_narrow_groups(problem.params, machine)) return std::move(scheduler).across_groups();
  if (has_few_outputs(problem)) return std::move(scheduler).along_channels();
  if (suits_few_channels(problem, machine)) return schedule_few_channels(problem, node, machine);
  return std::move(scheduler).as_products();
}

}  // namespace jute::jit::heavy
