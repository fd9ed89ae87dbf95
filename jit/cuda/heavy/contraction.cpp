/// The schedules of matmul and convolution, which share one kernel.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <vector>

#include "jit/cuda/heavy/step_builder.h"
#include "jit/ir/error.h"

namespace jute::jit::cuda_heavy {
namespace {

struct Axis {
  Int size, first_stride, second_stride, reach = 0;
};

Side side_of(const std::vector<Axis>& innermost_first) {
  Side side{.count = 1, .digits = {}};
  Side::Digit* digit = side.digits;
  for (const Axis& axis : innermost_first) {
    *digit++ = {divisor(axis.size), axis.first_stride, axis.second_stride, axis.reach};
    side.count *= axis.size;
  }
  return side;
}

/// A contraction whose tensors are described, but whose work is not divided among blocks yet.
struct Contraction {
  Argument left, right, result;
  ContractionParams params{};
  int axes = 0;
  bool rows_are_taps = false;
};

/// Chooses the mode and cuts the work. Few results with a long depth are summed in parts, so that they still fill the
/// device.
void divide_work(ContractionParams& params) {
  constexpr Int kWorstPadding = 32, kShortestPart = 256, kFewestTerms = 64, kMostInterleaved = 1024;
  const Int rows = params.rows.count, columns = params.columns.count, depth = params.depth.count;
  // A warp covers 16 rows, and does no arithmetic if none of them is live.
  const Int padded = round_up(rows, 16) * round_up(columns, kTileColumns) * round_up(depth, kSlabDepth);
  if (padded >= kWorstPadding * rows * columns * depth) {
    const Int wanted = 2 * kEnoughBlocks * kThreads / (params.batches.size * rows * columns);
    params.mode = ContractionMode::elements;
    params.depth_cut = cut_into(depth, std::clamp<Int>(std::min(wanted, depth / kFewestTerms), 1, kMostInterleaved));
    return;
  }
  params.mode = ContractionMode::tiles;
  params.row_tiles = divisor(ceil_div(rows, kTileRows));
  params.column_tiles = divisor(ceil_div(columns, kTileColumns));
  const Int wanted = kEnoughBlocks / (params.batches.size * params.row_tiles.size * params.column_tiles.size);
  params.depth_cut = cut_into(depth, std::max<Int>(std::min(wanted, depth / kShortestPart), 1), kSlabDepth);
}

void launch(Contraction work, StepBuilder& builder) {
  ContractionParams& params = work.params;
  divide_work(params);
  const Int parts = params.depth_cut.parts.size,
            results = params.batches.size * params.rows.count * params.columns.count;
  const Argument partials =
      parts > 1 ? builder.take_workspace(parts * results * builder.accumulator_bytes()) : Argument{};
  const Template kernel{"contraction", fmt::format("Contraction<{}, {}, {}>", element_type(builder.dtype()), work.axes,
                                                   work.rows_are_taps)};
  const auto add = [&](Int blocks, Int shared_bytes) {
    builder.launch(kernel, {work.left, work.right, work.result, partials}, params, blocks, shared_bytes);
  };
  if (params.mode == ContractionMode::tiles) {
    add(parts * params.batches.size * params.row_tiles.size * params.column_tiles.size,
        (kPanelSize<kSlabDepth, kTileRows> + kPanelSize<kSlabDepth, kTileColumns>)*builder.accumulator_bytes());
  } else {
    add(blocks_for(parts * results), 0);
  }
  if (parts > 1) {
    params.mode = ContractionMode::add_partials;
    add(blocks_for(results), 0);
  }
}

/// A batch of matrices as a BLAS takes it.
struct Matrices {
  Argument address;
  MatmulProblem::Operand layout;

  Int row_stride() const { return layout.is_transposed ? 1 : layout.leading; }
  Int column_stride() const { return layout.is_transposed ? layout.leading : 1; }
};

/// Returns the stride between matrices, if one stride that is not negative describes all batch axes.
std::optional<Int> one_batch_stride(const View& view) {
  Int stride = 0, inside = 1;
  for (int axis = view.shape.rank() - 3; axis >= 0; --axis) {
    if (inside == 1) stride = view.strides[axis];
    if (view.shape[axis] != 1 && view.strides[axis] != inside * stride) return std::nullopt;
    inside *= view.shape[axis];
  }
  return stride >= 0 ? std::optional(stride) : std::nullopt;
}

/// Describes `view` as a BLAS operand. Transposes, slices and a broadcast over the whole batch are read in place.
/// Anything else is copied first.
Matrices matrices_of(View view, StepBuilder& builder) {
  const int column = view.shape.rank() - 1, row = column - 1;
  const std::optional<Int> batch_stride = one_batch_stride(view);
  const auto has_dense_lines = [&](int along, int across) {
    return (view.shape[along] == 1 || view.strides[along] == 1) &&
           (view.shape[across] == 1 || view.strides[across] >= view.shape[along]);
  };
  const bool is_transposed = !has_dense_lines(column, row) && has_dense_lines(row, column);
  if (is_transposed) {
    std::swap(view.shape[row], view.shape[column]);
    std::swap(view.strides[row], view.strides[column]);
  }
  if (!batch_stride || !has_dense_lines(column, row)) {
    if (batch_stride == 0) std::fill_n(view.shape.begin(), row, 1);  // One copy serves the whole batch.
    view = builder.dense(view);
  }
  return {view.address,
          {is_transposed, view.shape[row] == 1 ? view.shape[column] : view.strides[row], *one_batch_stride(view)}};
}

/// How a convolution kind, or one phase of it, steps along a spatial axis. Pixel k and tap t read the tensor under the
/// window at origin + k * pixel_reach + t * tap_reach.
struct Walk {
  Int origin, pixel_reach, tap_reach;
  Int pixels, first_pixel, pixel_step;
  Int taps, first_tap, tap_step;
};

/// The three tensors of a convolution kind, dense and with channels last. The weight is [O, kernel..., C / groups].
struct Layer {
  View image, weight, output;
  Convolution geometry;

  int axes() const { return image.shape.rank() - 2; }
};

Walk forward_walk(const Layer& layer, int axis) {
  const Convolution& geometry = layer.geometry;
  return {.origin = -geometry.padding[axis],
          .pixel_reach = geometry.stride[axis],
          .tap_reach = geometry.dilation[axis],
          .pixels = layer.output.shape[1 + axis],
          .first_pixel = 0,
          .pixel_step = 1,
          .taps = layer.weight.shape[1 + axis],
          .first_tap = 0,
          .tap_step = 1};
}

/// Returns the Walk of one phase of the image's gradient: the positions that equal `phase` modulo the stride. All of
/// them use the same taps, so no inserted zeros are multiplied.
Walk backward_walk(const Layer& layer, int axis, Int phase) {
  const Int stride = layer.geometry.stride[axis], dilation = layer.geometry.dilation[axis];
  const Int start = phase + layer.geometry.padding[axis], kernel = layer.weight.shape[1 + axis];
  const Int common = std::gcd(stride, dilation);
  Int first_tap = 0;
  while (first_tap < kernel && (start - (first_tap * dilation)) % stride != 0) ++first_tap;
  return {.origin = (start - (first_tap * dilation)) / stride,
          .pixel_reach = 1,
          .tap_reach = -dilation / common,
          .pixels = ceil_div(layer.image.shape[1 + axis] - phase, stride),
          .first_pixel = phase,
          .pixel_step = stride,
          .taps = ceil_div(kernel - first_tap, stride / common),
          .first_tap = first_tap,
          .tap_step = stride / common};
}

Contraction contraction_of(Kind kind, const Layer& layer, const std::array<Walk, 3>& walks, Dtype dtype) {
  const bool is_backward = kind == Kind::convolution_image_gradient;
  const View& window = is_backward ? layer.output : layer.image;
  const View& pixelwise = is_backward ? layer.image : layer.output;
  const View& weight = layer.weight;
  const Int groups = layer.geometry.groups;
  const Int window_channels = window.shape.back() / groups, pixel_channels = pixelwise.shape.back() / groups;
  const Int filter_size = weight.shape.stride(0);

  Contraction work{
      .left = window.address, .axes = layer.axes(), .rows_are_taps = kind == Kind::convolution_weight_gradient};
  ContractionParams& params = work.params;
  Argument first_pixel = pixelwise.address, first_tap = weight.address;
  std::vector<Axis> pixels, taps{{window_channels, 1, is_backward ? filter_size : 1}};
  for (int axis = layer.axes() - 1, position = 0; axis >= 0; --axis, ++position) {
    const Walk& walk = walks[axis];
    const Int in_window = window.shape.stride(1 + axis), in_pixels = pixelwise.shape.stride(1 + axis);
    const Int in_weight = weight.shape.stride(1 + axis);
    pixels.push_back({walk.pixels, walk.pixel_reach * in_window, walk.pixel_step * in_pixels, walk.pixel_reach});
    taps.push_back({walk.taps, walk.tap_reach * in_window, walk.tap_step * in_weight, walk.tap_reach});
    params.origins[position] = walk.origin;
    params.extents[position] = window.shape[1 + axis];
    work.left = advanced(work.left, walk.origin * in_window, dtype);
    first_pixel = advanced(first_pixel, walk.first_pixel * in_pixels, dtype);
    first_tap = advanced(first_tap, walk.first_tap * in_weight, dtype);
  }
  pixels.push_back({window.shape[0], window.shape.stride(0), pixelwise.shape.stride(0)});

  // The columns are the channels of the pixelwise tensor.
  const Int column_in_weight = is_backward ? 1 : filter_size, group_in_weight = weight.shape.numel() / groups;
  params.batches = divisor(groups);
  params.left_batch_stride = window_channels;
  params.rows = side_of(pixels);
  params.depth = side_of(taps);
  params.columns = side_of({{pixel_channels, column_in_weight, 1}});
  params.right_batch_stride = group_in_weight;
  params.result_batch_stride = pixel_channels;
  work.right = first_tap;
  work.result = first_pixel;
  if (work.rows_are_taps) {
    std::swap(params.rows, params.depth);
    std::swap(params.columns.digits[0].first_stride, params.columns.digits[0].second_stride);
    std::swap(params.right_batch_stride, params.result_batch_stride);
    std::swap(work.right, work.result);
  }
  params.left_along_depth = work.rows_are_taps ? 0 : 1;
  params.right_along_depth = kind == Kind::convolution ? 1 : 0;
  return work;
}

void launch_convolution(Kind kind, const Layer& layer, StepBuilder& builder) {
  constexpr Int kMostPhases = 1 << 16;  // Each phase takes a launch.
  Shape phases;
  for (int axis = 0; axis < layer.axes(); ++axis) {
    const Int padded = layer.image.shape[1 + axis] + (2 * layer.geometry.padding[axis]);
    if (padded > INT32_MAX) {
      throw ValueError(fmt::format("conv: an axis of {} elements, with its padding, is too long for CUDA", padded));
    }
    const bool is_backward = kind == Kind::convolution_image_gradient;
    phases.push_back(is_backward ? std::min(layer.geometry.stride[axis], layer.image.shape[1 + axis]) : 1);
  }
  if (phases.numel() > kMostPhases) {
    throw ValueError(fmt::format("conv: strides of {} are too large for CUDA; their product may be {} at most",
                                 to_string(phases), kMostPhases));
  }
  for (Int number = 0; number < phases.numel(); ++number) {
    std::array<Walk, 3> walks{};
    for (int axis = 0; axis < layer.axes(); ++axis) {
      walks[axis] = kind == Kind::convolution_image_gradient
                        ? backward_walk(layer, axis, number / phases.stride(axis) % phases[axis])
                        : forward_walk(layer, axis);
    }
    launch(contraction_of(kind, layer, walks, builder.dtype()), builder);
  }
}

ConvolutionProblem problem_of(Kind kind, const Layer& layer) {
  ConvolutionProblem problem{.kind = kind,
                             .axes = layer.axes(),
                             .images = layer.image.shape[0],
                             .channels = layer.image.shape.back(),
                             .output_channels = layer.output.shape.back(),
                             .groups = layer.geometry.groups,
                             .stride = layer.geometry.stride,
                             .padding = layer.geometry.padding,
                             .dilation = layer.geometry.dilation};
  for (int axis = 0; axis < layer.axes(); ++axis) {
    problem.image[axis] = layer.image.shape[1 + axis];
    problem.kernel[axis] = layer.weight.shape[1 + axis];
    problem.output[axis] = layer.output.shape[1 + axis];
  }
  return problem;
}

/// Returns `view` with its last axis moved to `position`.
View with_last_axis_at(View view, int position) {
  std::rotate(view.shape.begin() + position, view.shape.end() - 1, view.shape.end());
  std::rotate(view.strides.begin() + position, view.strides.end() - 1, view.strides.end());
  return view;
}

}  // namespace

void schedule_matmul(const HeavyNode& node, StepBuilder& builder) {
  const Shape& shape = node.result.shape;
  const Matrices left = matrices_of(node.operands[0], builder), right = matrices_of(node.operands[1], builder);
  MatmulProblem problem{.batches = shape.product(0, shape.rank() - 2),
                        .rows = shape[shape.rank() - 2],
                        .columns = shape.back(),
                        .depth = node.operands[0].shape.back(),
                        .left = left.layout,
                        .right = right.layout};
  // Batches that share their right operand are merged into the rows.
  if (right.layout.batch_stride == 0 && left.layout.batch_stride == problem.rows * left.row_stride() &&
      !left.layout.is_transposed) {
    problem.rows *= std::exchange(problem.batches, 1);
  }

  Contraction work{left.address, right.address, node.result.address};
  ContractionParams& params = work.params;
  params.batches = divisor(problem.batches);
  params.left_batch_stride = left.layout.batch_stride;
  params.right_batch_stride = right.layout.batch_stride;
  params.result_batch_stride = problem.rows * problem.columns;
  params.rows = side_of({{problem.rows, left.row_stride(), problem.columns}});
  params.columns = side_of({{problem.columns, right.column_stride(), 1}});
  params.depth = side_of({{problem.depth, left.column_stride(), right.row_stride()}});
  // A tile wastes less on few rows than on few columns, so a narrow product is transposed.
  if (problem.columns < std::min<Int>(problem.rows, 16)) {
    std::swap(work.left, work.right);
    std::swap(params.rows, params.columns);
    std::swap(params.left_batch_stride, params.right_batch_stride);
    std::swap(params.depth.digits[0].first_stride, params.depth.digits[0].second_stride);
  }
  params.left_along_depth = params.depth.digits[0].first_stride == 1 ? 1 : 0;
  params.right_along_depth = params.depth.digits[0].second_stride == 1 ? 1 : 0;

  const std::size_t first_call = builder.calls();
  launch(std::move(work), builder);
  builder.offer(problem, {left.address, right.address, node.result.address}, first_call);
}

void schedule_convolution(const HeavyNode& node, StepBuilder& builder) {
  const Kind kind = node.operation.kind;
  const bool gives_weight = kind == Kind::convolution_weight_gradient;
  View weight = with_last_axis_at(gives_weight ? node.result : node.operands[1], 0);
  const bool unpacks = gives_weight && !is_dense(weight);
  if (unpacks) weight = dense_view(builder.take_workspace(weight.shape.numel() * size_of(node.dtype)), weight.shape);
  weight = builder.packed(weight);

  Layer layer{builder.dense(node.operands[0]), weight, gives_weight ? builder.dense(node.operands[1]) : node.result,
              node.operation.convolution()};
  if (kind == Kind::convolution_image_gradient) std::swap(layer.image, layer.output);
  const std::size_t first_call = builder.calls();
  launch_convolution(kind, layer, builder);
  builder.offer(problem_of(kind, layer), {layer.image.address, layer.weight.address, layer.output.address}, first_call);
  // The result is laid out as [O, C / groups, kernel...].
  if (unpacks) builder.copy(with_last_axis_at(weight, 1), node.result.address);
}

}  // namespace jute::jit::cuda_heavy
