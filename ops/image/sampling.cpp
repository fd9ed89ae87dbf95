#include "ops/image/sampling.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/arithmetic.h"
#include "ops/core/creation.h"
#include "ops/index/selection.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/windows.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"
#include "runtime/devices.h"
#include "runtime/graph/hints.h"
#include "runtime/graph/shortcuts.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

/// One neighbour along one axis: its pixel index, as a whole float, and its weight. An undefined weight stands for 1.
struct Tap {
  Var position, weight;
};
using Taps = std::vector<Tap>;

Taps linear_taps(const Var& position) {
  const Var low = floor(position), share = position - low;
  return {{low, 1 - share}, {low + 1, share}};
}

/// Keys's cubic, with PyTorch's parameter.
Taps cubic_taps(const Var& position) {
  constexpr double kA = -0.75;
  const auto near = [](const Var& d) { return (d * (kA + 2) - (kA + 3)) * sqr(d) + 1; };
  const auto far = [](const Var& d) { return (((d - 5) * d + 8) * d - 4) * kA; };
  const Var low = floor(position), t = position - low;
  return {{low - 1, far(t + 1)}, {low, near(t)}, {low + 1, near(1 - t)}, {low + 2, far(2 - t)}};
}

/// One choice of a tap along each axis: its row-major position clamped into the image, whether it was inside before the
/// clamp, and the product of the taps' weights.
struct Corner {
  Var position, is_inside, weight;
};

std::vector<Corner> corners_of(const Shape& sizes, std::span<const Taps> axes) {
  const Dtype counted = index_type(sizes.numel());
  std::vector<Corner> corners(1);
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    std::vector<Corner> refined;
    for (const Tap& tap : axes[axis]) {
      const Var wanted = cast(tap.position, counted), position = clamp(wanted, 0, sizes[axis] - 1);
      const Var is_inside = equal(position, wanted);
      for (const Corner& outer : corners) {
        refined.push_back(axis == 0 ? Corner{position, is_inside, tap.weight}
                                    : Corner{outer.position * sizes[axis] + position, outer.is_inside & is_inside,
                                             tap.weight.defined() ? outer.weight * tap.weight : Var{}});
      }
    }
    corners = std::move(refined);
  }
  return corners;
}

/// Interpolates x for each point of `shape`: the weighted sum over all Corners, with 0 outside x. `axes` has the taps
/// for x's last axes, and `access` the indices of the axes before those. The channels share each Corner's position, and
/// their reads need no bounds test.
Var sampled(const Var& x, const Shape& shape, const Access& access, std::span<const Taps> axes) {
  const Shape sizes(std::span<const std::int64_t>(x.shape()).last(axes.size()));
  const Var planes = flatten(x, x.rank() - sizes.rank());
  Var total;
  for (const Corner& corner : corners_of(sizes, axes)) {
    Access pixel = access;
    pixel.map.point.push_back(pixel.add_data(corner.position, {0, sizes.numel() - 1}));
    Var term = where(corner.is_inside, node::reindex(planes, shape, std::move(pixel)), 0);
    if (corner.weight.defined()) term = term * corner.weight;
    total = total.defined() ? total + term : term;
  }
  return total;
}

/// Returns x, of shape [N, C, ...], as a view of a stored copy whose last axis is the channels. Its gradient is
/// stored in the same way.
Var stored_channels_last(const Var& x) {
  const Shape& shape = x.shape();
  const Var pixels = transpose(node::reshape(x, {shape[0], shape[1], shape.product(2, x.rank())}), 1, 2);
  stop_fuse(pixels);
  const auto stored_too = [](const Backward& backward, int /*position*/) {
    stop_fuse(backward.upstream());
    return backward.upstream();
  };
  return node::reshape(transpose(with_gradient_rule(pixels, {&pixels}, {stored_too, Reads::nothing}), 1, 2), shape);
}

/// Moves a coordinate outside an axis of `size` to where the `padding` mode reads it.
Var moved_inside(const Var& position, std::int64_t size, std::string_view padding, bool align_corners) {
  if (padding == "zeros") return position;
  if (padding == "border" || size == 1) return clamp(position, 0, size - 1);
  const double edge = align_corners ? 0 : -0.5, span = static_cast<double>(size - 1) - 2 * edge;
  return clamp(span - abs((position - edge) % (2 * span) - span) + edge, 0, size - 1);
}

/// Returns column k of a matrix as [rows, 1, ...], with `rank` axes.
Var column(const Var& rows, int k, int rank) {
  Shape shape{rows.shape()[0]};
  while (shape.rank() < rank) shape.push_back(1);
  return node::reshape(narrow(rows, 1, k, 1), shape);
}

void require_images(std::string_view op, const Var& x) {
  if (x.rank() != 4) refuse(op, "the images have shape {}; expected [N, C, H, W]", to_string(x.shape()));
  checked_first_spatial(op, x, 2);
}

void require_boxes(std::string_view op, const Var& boxes, int width) {
  if (boxes.rank() != 2 || boxes.shape()[1] != width) {
    refuse(op, "boxes have shape {}; expected [K, {}]", to_string(boxes.shape()), width);
  }
}

/// Returns the shape [boxes, C, rows, columns]. The caller may add more axes.
Shape cells_of(std::string_view op, const Var& x, const Var& boxes, const Dims& size) {
  Shape shape{boxes.shape()[0], x.shape()[1]};
  shape.append(checked_per_axis(op, "the output's size", size, 2, 1));
  return shape;
}

/// Indexes x's first two axes for a loop [boxes, C, ...]: by each box's image, which is checked, and by channel.
Access planes_of(std::string_view op, const Var& x, const Var& images, const Shape& loop) {
  Selection selection{loop, {}};
  const Index image = selection.add_indices(op, flatten(images), x.shape()[0], loop.rank() - 1);
  selection.access.map.point = {image, Index::coordinate(1, loop[1])};
  return std::move(selection.access);
}

/// The largest of some counts, and at least 1. It syncs.
std::int64_t largest(const Var& counts) {
  return counts.numel() == 0 ? 1 : std::max<std::int64_t>(to_vector<std::int64_t>(max(counts))[0], 1);
}

constexpr int kRoiRank = 6;  // [boxes, C, rows, columns, samples down, samples across]

}  // namespace

Var grid_sample(const Var& x, const Var& grid, std::string_view mode, std::string_view padding, bool align_corners) {
  constexpr std::string_view kOp = "grid_sample";
  const int count = x.rank() - 2;
  if (count < 1 || count > 3 || grid.rank() != x.rank() || grid.shape()[0] != x.shape()[0] ||
      grid.shape().back() != count) {
    refuse(kOp,
           "the shapes are {} and {}; expected [N, C, H, W] and [N, rows, columns, 2], or the like for 1 or 3 axes",
           to_string(x.shape()), to_string(grid.shape()));
  }
  checked_first_spatial(kOp, x, count);
  if (mode != "bilinear" && mode != "nearest" && mode != "bicubic") {
    refuse(kOp, "mode is '{}'; expected bilinear, nearest or bicubic", mode);
  }
  if (padding != "zeros" && padding != "border" && padding != "reflection") {
    refuse(kOp, "padding_mode is '{}'; expected zeros, border or reflection", padding);
  }
  const Dtype working = working_type(promote(x.dtype(), grid.dtype()));
  Shape shape = grid.shape();
  shape.pop_back();
  shape.insert(1, 1);

  std::vector<Taps> axes;
  for (int axis = 0; axis < count; ++axis) {
    const std::int64_t size = x.shape()[2 + axis];
    const Var unit = node::reshape(narrow(cast(grid, working), -1, count - 1 - axis, 1), shape);
    const Var position = align_corners ? (unit + 1) * 0.5 * (size - 1) : ((unit + 1) * size - 1) * 0.5;
    const auto inside = [&](const Var& at) { return moved_inside(at, size, padding, align_corners); };
    if (mode == "bicubic") {
      axes.push_back(cubic_taps(position));
      for (Tap& tap : axes.back()) tap.position = inside(tap.position);
    } else {
      axes.push_back(mode == "nearest" ? Taps{{round(inside(position)), {}}} : linear_taps(inside(position)));
    }
  }
  shape[1] = x.shape()[1];
  const Access planes{{{Index::coordinate(0, shape[0]), Index::coordinate(1, shape[1])}}};
  // On a CPU, two transposes cost less than gathering many channels lane by lane. The planner lays out a pending x by
  // itself.
  constexpr std::int64_t kManyChannels = 32;
  const bool transposes = shape[1] >= kManyChannels && mode != "nearest" && 2 * shape.numel() >= x.numel() &&
                          is_computed(x) && current_place() == kHost;
  const Var samples =
      sampled(transposes ? stored_channels_last(cast(x, working)) : cast(x, working), shape, planes, axes);
  return cast(transposes ? stored_channels_last(samples) : samples, float_type(x.dtype()));
}

Var affine_grid(const Var& theta, const Shape& size, bool align_corners) {
  const int count = size.rank() - 2;
  if (count < 1 || theta.shape() != Shape{size[0], count, count + 1}) {
    refuse("affine_grid",
           "theta has shape {} for a size of {}; expected [N, 2, 3] for [N, C, H, W], or [N, 3, 4] for "
           "[N, C, D, H, W]",
           to_string(theta.shape()), to_string(size));
  }
  const Dtype working = working_type(theta.dtype());
  Shape shape = checked_shape("affine_grid", size);
  shape.erase(1);
  shape.push_back(count);
  const Shape maps = reduced_shape(shape, axes_from(1, count + 1), KeepDims::yes);
  const auto factors = [&](int k) { return node::reshape(narrow(cast(theta, working), 2, k, 1), maps); };
  Var grid = factors(count);
  for (int axis = 1; axis <= count; ++axis) {
    const std::int64_t steps = shape[axis], span = align_corners ? std::max<std::int64_t>(steps - 1, 1) : steps;
    grid = grid + factors(count - axis) * ((coordinate(shape, axis, working) * 2 - (steps - 1)) / span);
  }
  return cast(grid, float_type(theta.dtype()));
}

Var crop_and_resize(const Var& x, const Var& boxes, const Var& box_index, const Dims& size, std::string_view mode,
                    double fill) {
  constexpr std::string_view kOp = "crop_and_resize";
  require_images(kOp, x);
  require_boxes(kOp, boxes, 4);
  if (box_index.numel() != boxes.shape()[0]) {
    refuse(kOp, "box_index has shape {}; expected [{}]", to_string(box_index.shape()), boxes.shape()[0]);
  }
  if (mode != "bilinear" && mode != "nearest") refuse(kOp, "mode is '{}'; expected bilinear or nearest", mode);
  const Dtype working = working_type(x.dtype());
  const Shape shape = cells_of(kOp, x, boxes, size);
  const Var corners = cast(boxes, working);
  Var outside = constant(false, Dtype::boolean);
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    const std::int64_t steps = shape[2 + axis] - 1;
    const Var t = steps == 0 ? constant(0.5, working) : coordinate(shape, 2 + axis, working) / steps;
    const Var fraction = column(corners, axis, 4) * (1 - t) + column(corners, axis + 2, 4) * t;
    const Var position = fraction * (x.shape()[2 + axis] - 1);
    outside = outside | (fraction < 0) | (fraction > 1);
    axes.push_back(mode == "nearest" ? Taps{{round_half_away(position), {}}} : linear_taps(position));
  }
  const Var crops = sampled(cast(x, working), shape, planes_of(kOp, x, box_index, shape), axes);
  return cast(masked_fill(crops, outside, fill), float_type(x.dtype()));
}

Var roi_align(const Var& x, const Var& boxes, const Dims& size, const RoiAlignment& options) {
  constexpr std::string_view kOp = "roi_align";
  require_images(kOp, x);
  require_boxes(kOp, boxes, 5);
  if (options.mode != "avg" && options.mode != "max") refuse(kOp, "mode is '{}'; expected avg or max", options.mode);
  const Dtype working = working_type(x.dtype());
  const Var corners = cast(boxes, working) * options.spatial_scale - (options.aligned ? 0.5 : 0);
  Shape shape = cells_of(kOp, x, boxes, size);
  shape.append(Dims{1, 1});

  // Every box loops over as many samples as the largest box needs, and masks the extra ones.
  Var counts = constant(1, working), is_sample = constant(true, Dtype::boolean);
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    const std::int64_t extent = x.shape()[2 + axis];
    const Var start = column(corners, 2 - axis, kRoiRank), length = column(corners, 4 - axis, kRoiRank) - start;
    const Var cell = (options.aligned ? length : maximum(length, 1)) / shape[2 + axis];
    const bool fixed = options.sampling_ratio > 0;
    const Var count = fixed ? constant(options.sampling_ratio, working) : ceil(cell).stopped();
    shape[4 + axis] = fixed ? options.sampling_ratio : largest(count);
    const Var sample = coordinate(checked_shape(kOp, shape), 4 + axis, working);
    const Var position = start + cell * (coordinate(shape, 2 + axis, working) + (sample + 0.5) / maximum(count, 1));
    const Var is_missing = (position < -1) | (position > extent) | (sample >= count);
    axes.push_back(linear_taps(clamp(position, 0, extent - 1)));
    for (Tap& tap : axes.back()) tap.weight = masked_fill(tap.weight, is_missing, 0);
    counts = counts * maximum(count, 1);
    is_sample = is_sample & (sample < maximum(count, 1));
  }
  const Var samples = sampled(cast(x, working), shape, planes_of(kOp, x, column(boxes, 0, 1), shape), axes);
  const Axes within = axes_from(4, kRoiRank);
  const Var cells = options.mode == "avg" ? node::reduce(samples, Combine::add, within, KeepDims::yes) / counts
                                          : node::reduce(where(is_sample, samples, identity(Combine::maximum, working)),
                                                         Combine::maximum, within, KeepDims::yes, Ties::first);
  return cast(node::reshape(cells, reduced_shape(shape, within, KeepDims::no)), float_type(x.dtype()));
}

Var roi_pool(const Var& x, const Var& boxes, const Dims& size, double spatial_scale) {
  constexpr std::string_view kOp = "roi_pool";
  require_images(kOp, x);
  require_boxes(kOp, boxes, 5);
  const Var corners = cast(round_half_away(cast(boxes, working_type(boxes.dtype())) * spatial_scale), Dtype::int64);
  Shape shape = cells_of(kOp, x, boxes, size);
  shape.append(Dims{1, 1});
  Access access = planes_of(kOp, x, column(boxes, 0, 1), shape);
  Var is_empty = constant(false, Dtype::boolean);
  for (const int axis : {0, 1}) {
    const std::int64_t extent = x.shape()[2 + axis], cells = shape[2 + axis];
    const Var start = column(corners, 2 - axis, kRoiRank), cell = coordinate(shape, 2 + axis, Dtype::int64);
    const Var length = maximum(column(corners, 4 - axis, kRoiRank) - start + 1, 1);
    const auto pixel = [&](const Var& parts) {
      return cast(clamp(start + floor_divide(parts, cells), 0, extent), index_type(2 * extent));
    };
    const Var first = pixel(cell * length), end = pixel((cell + 1) * length + (cells - 1));
    shape[4 + axis] = largest(end - first);
    const Var position = first + coordinate(shape, 4 + axis);
    access.map.point.push_back(access.add_data(where(position < end, position, -1), {-1, extent - 1}));
    is_empty = is_empty | (end <= first);
  }
  const Var source = cast(x, accumulator_type(x.dtype()));
  const Axes within = axes_from(4, kRoiRank);
  const Var pixels = node::reindex(source, shape, std::move(access), identity(Combine::maximum, source.dtype()));
  const Var cells =
      masked_fill(node::reduce(pixels, Combine::maximum, within, KeepDims::yes, Ties::first), is_empty, 0);
  return cast(node::reshape(cells, reduced_shape(shape, within, KeepDims::no)), x.dtype());
}

Var deform_conv2d(const Var& x, const Var& offset, const Var& weight, const Var& bias, const ConvOptions& options,
                  const Var& mask) {
  constexpr std::string_view kOp = "deform_conv2d";
  require_images(kOp, x);
  const Shape &image = x.shape(), &kernel = weight.shape();
  if (weight.rank() != 4 || weight.numel() == 0 || image[1] == 0 || image[1] % kernel[1] != 0 ||
      kernel[0] % (image[1] / kernel[1]) != 0 || (bias.defined() && bias.numel() != kernel[0])) {
    refuse(kOp, "an input of shape {} does not suit a weight of shape {}; expected [O, C / groups, H, W], and O biases",
           to_string(image), to_string(kernel));
  }
  const std::vector<Windows> windows =
      sliding_windows(kOp, image, {{kernel[2], kernel[3]}, options.stride, options.padding, options.dilation});
  const std::int64_t taps = kernel[2] * kernel[3], rows = windows[0].count, columns = windows[1].count;
  const std::int64_t sets = offset.rank() == 4 ? offset.shape()[1] / (2 * taps) : 0;
  if (sets == 0 || image[1] % sets != 0 || offset.shape() != Shape{image[0], sets * taps * 2, rows, columns}) {
    refuse(kOp, "offset has shape {}; expected [{}, G * {}, {}, {}], where G divides the {} channels",
           to_string(offset.shape()), image[0], 2 * taps, rows, columns, image[1]);
  }
  if (const Shape wanted{image[0], sets * taps, rows, columns}; mask.defined() && mask.shape() != wanted) {
    refuse(kOp, "mask has shape {}; expected {}", to_string(mask.shape()), to_string(wanted));
  }

  const Dtype dtype = float_type(promote(x.dtype(), weight.dtype())), working = working_type(dtype);
  const Shape loop{image[0], sets, image[1] / sets, kernel[2], kernel[3], rows, columns};
  const Shape shared = reduced_shape(loop, Axes::only(2), KeepDims::yes);
  const Var moves = node::reshape(cast(offset, working), {image[0], sets * taps, 2, rows * columns});
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    const Windows& along = windows[axis];
    const Var regular = coordinate(loop, 5 + axis) * along.stride + coordinate(loop, 3 + axis) * along.dilation;
    axes.push_back(
        linear_taps(node::reshape(narrow(moves, 2, axis, 1), shared) + cast(regular - along.padding, working)));
  }
  const Point at = coordinates_of(loop);
  Var patches = sampled(cast(x, working), loop, {{{at[0], at[1] * loop[2] + at[2]}}}, axes);
  if (mask.defined()) patches = patches * node::reshape(cast(mask, working), shared);

  const std::int64_t groups = image[1] / kernel[1], depth = kernel[1] * taps;
  Var result = node::reshape(matmul(node::reshape(cast(weight, working), {groups, kernel[0] / groups, depth}),
                                    node::reshape(patches, {image[0], groups, depth, rows * columns})),
                             {image[0], kernel[0], rows, columns});
  if (bias.defined()) result = result + node::reshape(bias, {kernel[0], 1, 1});
  return cast(result, dtype);
}

}  // namespace jute
