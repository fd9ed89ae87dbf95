#include "ops/nn/windows.h"

#include <algorithm>
#include <utility>

#include "jit/ir/size_classes.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"

namespace jute {
namespace {

/// The axes of the taps in what `unfolded` gives.
Axes tap_axes(const Var& x, std::span<const Windows> windows) {
  return {Axes::all(x.rank() + static_cast<int>(windows.size())).bits & ~Axes::all(x.rank()).bits};
}

Shape spatial_shape(const Var& x, std::span<const Windows> windows) {
  return Shape(std::span<const std::int64_t>(x.shape()).last(windows.size()));
}

/// Returns how many taps of each window lie inside an axis of `size`.
Var taps_inside(const Windows& along, std::int64_t size, Dtype dtype) {
  if (!along.proportional) {
    return node::reduce(unfolded(constant(1, dtype, {size}), {&along, 1}, {}), Combine::add, Axes::only(1),
                        KeepDims::no);
  }
  const Var start = coordinate({along.count}, 0, Dtype::int64) * size;
  return cast(floor_divide(start + (size - 1), along.count) - floor_divide(start, along.count) + 1, dtype);
}

/// Returns each window's divisor for a mean, in a shape that broadcasts to the windows.
Var tap_counts(const Var& x, std::span<const Windows> windows, bool count_padding, Dtype dtype) {
  const Shape sizes = spatial_shape(x, windows);
  std::int64_t same_for_all = 1;
  Var varying;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    Windows along = windows[axis];
    const std::int64_t size = sizes[axis] + (count_padding ? std::exchange(along.padding, 0) + along.padding_after : 0);
    const std::int64_t last_tap = (along.count - 1) * along.stride + (along.taps - 1) * along.dilation;
    if (!along.proportional && along.padding == 0 && last_tap < size) {
      same_for_all *= along.taps;
      continue;
    }
    Shape shape{along.count};
    while (shape.rank() < sizes.rank() - axis) shape.push_back(1);
    const Var counts = node::reshape(taps_inside(along, size, dtype), shape);
    varying = varying.defined() ? varying * counts : counts;
  }
  return varying.defined() ? maximum(varying * same_for_all, 1).stopped() : constant(same_for_all, dtype);
}

/// Makes `map` read `tap` of `window` along `axis` of its source, which has `size` elements there.
void read_tap(IndexMap& map, int axis, std::int64_t size, const Windows& along, const Index& window, const Index& tap) {
  if (along.proportional) {
    map.point[axis] = floor_div(window * size, along.count) + tap;
    map.bounds.push_back({floor_div(window * size + (size - 1), along.count) - map.point[axis], along.taps});
  } else {
    map.point[axis] = window * along.stride - along.padding + tap * along.dilation;
  }
}

/// Combines the elements of windows along one axis. The taps stand before the windows, so that vectors run along those.
Var combined_along(const Var& x, int axis, const Windows& along, Combine combine) {
  Shape shape = x.shape();
  shape[axis] = along.count;
  shape.insert(axis, along.taps);
  const Point at = coordinates_of(shape);
  IndexMap map{at};
  map.point.erase(map.point.begin() + axis);
  read_tap(map, axis, x.shape()[axis], along, at[axis + 1], at[axis]);
  const Var elements = node::reindex(x, shape, {std::move(map)}, identity(combine, x.dtype()));
  return node::reduce(elements, combine, Axes::only(axis), KeepDims::no, Ties::first);
}

/// Combines the elements of each window. Two kinds of window go an axis at a time:
///
/// - Large ones that overlap, which then share the work along each axis. The last axis comes first, so the first of
///   equal extremes is the same as in row-major order.
/// - Uneven ones that are summed. They take a division for each vector of the last axis, so that axis comes when few
///   rows are left.
Var combined(Var x, std::span<const Windows> windows, Combine combine) {
  const auto overlap = [](const Windows& along) {
    return !along.proportional && along.taps > std::max(kTinyExtent, 2 * along.stride);
  };
  const bool are_uneven = combine == Combine::add && std::ranges::any_of(windows, &Windows::proportional);
  if (!are_uneven && std::ranges::none_of(windows, overlap)) {
    const Var elements = unfolded(x, windows, identity(combine, x.dtype()));
    return node::reduce(elements, combine, tap_axes(x, windows), KeepDims::no, Ties::first);
  }
  const int count = static_cast<int>(windows.size());
  for (int step = 0; step < count; ++step) {
    const int position = are_uneven ? step : count - 1 - step;
    x = combined_along(x, x.rank() - count + position, windows[position], combine);
  }
  return x;
}

int first_spatial(std::string_view op, const Shape& shape, int count) {
  const int first = shape.rank() - count;
  if (count == 0 || first < 0 || shape.product(first, shape.rank()) == 0) {
    refuse(op, "shape {} does not end in {} spatial axes that have elements", to_string(shape), count);
  }
  return first;
}

}  // namespace

std::vector<Windows> sliding_windows(std::string_view op, const Shape& shape, const PoolOptions& options) {
  const int count = options.kernel.size();
  const Dims sizes(std::span<const std::int64_t>(shape).subspan(first_spatial(op, shape, count)));
  const Dims kernel = checked_per_axis(op, "kernel_size", options.kernel, count, 1);
  const Dims stride = options.stride.empty() ? kernel : checked_per_axis(op, "stride", options.stride, count, 1);
  const Dims dilation = checked_per_axis(op, "dilation", options.dilation, count, 1);
  Dims reach;
  for (int axis = 0; axis < count; ++axis) reach.push_back((kernel[axis] - 1) * dilation[axis] + 1);
  const auto [before, after] = options.padding.margins(op, sizes, reach, stride);
  std::vector<Windows> windows;
  for (int axis = 0; axis < count; ++axis) {
    const std::int64_t room =
        sizes[axis] + before[axis] + after[axis] - reach[axis] + (options.ceil_mode ? stride[axis] - 1 : 0);
    if (room < 0) {
      refuse(op, "kernel_size {} is larger than shape {} with padding {}", to_string(kernel), to_string(shape),
             to_string(before));
    }
    windows.push_back({room / stride[axis] + 1, kernel[axis], stride[axis], before[axis], dilation[axis], after[axis]});
  }
  return windows;
}

Windows proportional_windows(std::int64_t size, std::int64_t count) {
  if (size % count == 0) return {.count = count, .taps = size / count, .stride = size / count};
  return {.count = count, .taps = size / count + 2, .proportional = true};
}

Var unfolded(const Var& x, std::span<const Windows> windows, const Var& fill) {
  const int first = x.rank() - static_cast<int>(windows.size());
  Shape shape = x.shape();
  IndexMap map{coordinates_of(shape)};
  for (int axis = first; axis < x.rank(); ++axis) {
    const Windows& along = windows[axis - first];
    const Index window = Index::coordinate(axis, along.count), tap = Index::coordinate(shape.rank(), along.taps);
    const std::int64_t size = std::exchange(shape[axis], along.count);
    shape.push_back(along.taps);
    read_tap(map, axis, size, along, window, tap);
  }
  return node::reindex(x, shape, {std::move(map)}, fill);
}

Var window_means(const Var& x, std::span<const Windows> windows, bool count_padding) {
  const Var wide = cast(x, working_type(x.dtype()));
  return cast(combined(wide, windows, Combine::add) / tap_counts(x, windows, count_padding, wide.dtype()),
              float_type(x.dtype()));
}

Found window_extremes(const Var& x, std::span<const Windows> windows, Combine combine, bool with_indices) {
  const Var source = is_integer(x.dtype()) ? x : cast(x, accumulator_type(x.dtype()));
  const Var extremes = combined(source, windows, combine);
  Found found{cast(extremes, x.dtype())};
  if (!with_indices) return found;

  const Axes taps = tap_axes(x, windows);
  const Var elements = unfolded(source, windows, identity(combine, source.dtype()));
  const Shape sizes = spatial_shape(x, windows);
  const Var position = flat_position(sizes, Axes::all(sizes.rank())),
            nowhere = identity(Combine::minimum, position.dtype());
  const Var aligned = node::reshape(extremes, reduced_shape(elements.shape(), taps, KeepDims::yes));
  const Var reaching = where(equal(elements, aligned) | isnan(elements), unfolded(position, windows, nowhere), nowhere);
  found.indices = node::reduce(reaching, Combine::minimum, taps, KeepDims::no);
  return found;
}

int checked_first_spatial(std::string_view op, const Var& x, int count) { return first_spatial(op, x.shape(), count); }

}  // namespace jute
