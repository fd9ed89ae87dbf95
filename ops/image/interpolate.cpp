#include "ops/image/interpolate.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/nn/windows.h"

namespace jute {
namespace {

constexpr std::string_view kOp = "interpolate";

/// Element i of the result lies at (step * i + start) / divisor in the source.
struct Mapping {
  std::int64_t step, start, divisor;
};

Mapping mapping(std::string_view mode, std::int64_t size, std::int64_t count) {
  if (mode == "asymmetric") return {size, 0, count};
  if (mode == "align_corners") return {size - 1, 0, std::max<std::int64_t>(count - 1, 1)};
  if (mode == "tf_half_pixel_for_nn") return {2 * size, size, 2 * count};
  if (mode == "pytorch_half_pixel" && count == 1) return {0, 0, 1};
  if (mode != "half_pixel" && mode != "pytorch_half_pixel" && mode != "half_pixel_symmetric") {
    refuse(kOp,
           "coordinate_mode is '{}'; expected half_pixel, pytorch_half_pixel, half_pixel_symmetric, "
           "tf_half_pixel_for_nn, align_corners or asymmetric",
           mode);
  }
  return {2 * size, size - count, 2 * count};
}

/// The weight of a neighbour at distance d: linear for two taps, and Keys's cubic with the parameter `a` for four.
double weight_at(double d, int taps, double a) {
  if (taps == 2) return 1 - d;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * a;
}

/// Resamples one axis to `count` elements, from `taps` neighbours each. Their indices and weights are computed on the
/// host, since those tables are small and can be exact.
Var filtered(const Var& x, int axis, std::int64_t count, int taps, const Resampling& options) {
  const std::int64_t size = x.shape()[axis];
  const auto [step, start, divisor] = mapping(options.coordinate_mode, size, count);
  std::vector positions(taps, std::vector<std::int32_t>(count));
  std::vector weights(taps, std::vector<double>(count));
  for (std::int64_t i = 0; i < count; ++i) {
    const double centre = static_cast<double>(step * i + start) / static_cast<double>(divisor);
    double kept = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const std::int64_t neighbour = static_cast<std::int64_t>(std::floor(centre)) + tap + 1 - taps / 2;
      positions[tap][i] = static_cast<std::int32_t>(std::clamp<std::int64_t>(neighbour, 0, size - 1));
      if (options.exclude_outside && positions[tap][i] != neighbour) continue;
      weights[tap][i] = weight_at(std::abs(static_cast<double>(neighbour) - centre), taps, options.cubic_coeff);
      kept += weights[tap][i];
    }
    for (int tap = 0; options.exclude_outside && tap < taps; ++tap) weights[tap][i] /= kept;
  }

  Shape shape = x.shape(), table_shape{count};
  shape[axis] = count;
  while (table_shape.rank() < x.rank() - axis) table_shape.push_back(1);
  Var total;
  for (int tap = 0; tap < taps; ++tap) {
    Access access{{coordinates_of(shape)}};
    access.map.point[axis] = access.add_data(array(positions[tap], table_shape), {0, size - 1});
    const Var weight = x.dtype() == Dtype::float64
                           ? array(weights[tap], table_shape)
                           : array(std::vector<float>(weights[tap].begin(), weights[tap].end()), table_shape);
    const Var term = node::reindex(x, shape, std::move(access)) * weight.stopped();
    total = total.defined() ? total + term : term;
  }
  return total;
}

/// Returns a mapping whose floor equals the given mapping rounded as `mode` says.
Mapping rounded(Mapping given, std::string_view mode) {
  const auto [step, start, divisor] = given;
  if (mode == "floor") return given;
  if (mode == "ceil") return {step, start + divisor - 1, divisor};
  if (mode == "round_prefer_ceil") return {2 * step, 2 * start + divisor, 2 * divisor};
  if (mode == "round_prefer_floor") return {2 * step, 2 * start + divisor - 1, 2 * divisor};
  refuse(kOp, "nearest_mode is '{}'; expected floor, ceil, round_prefer_floor or round_prefer_ceil", mode);
}

Var nearest(const Var& x, int first, const Dims& size, const Resampling& options) {
  Shape shape = x.shape();
  std::ranges::copy(size, shape.begin() + first);
  Access access{{coordinates_of(shape)}};
  for (int axis = first; axis < x.rank(); ++axis) {
    const std::int64_t last = x.shape()[axis] - 1;
    const auto [step, start, divisor] =
        rounded(mapping(options.coordinate_mode, last + 1, shape[axis]), options.nearest_mode);
    Index position = floor_div(access.map.point[axis] * step + start, divisor);
    if (!position.range().within(last + 1)) {
      const Var positions = floor_divide(coordinate(shape, axis, Dtype::int64) * step + start, divisor);
      position = access.add_data(cast(clamp(positions, 0, last), index_type(last)), {0, last});
    }
    access.map.point[axis] = position;
  }
  return node::reindex(x, shape, std::move(access));
}

Var by_area(const Var& x, int first, const Dims& size) {
  std::vector<Windows> windows;
  for (int axis = first; axis < x.rank(); ++axis) {
    windows.push_back(proportional_windows(x.shape()[axis], size[axis - first]));
  }
  return window_means(x, windows, false);
}

}  // namespace

Var interpolate(const Var& x, const Dims& size, std::string_view mode, Resampling options) {
  if (options.coordinate_mode.empty()) options.coordinate_mode = mode == "nearest" ? "asymmetric" : "half_pixel";
  const int first = checked_first_spatial(kOp, x, size.size());
  checked_per_axis(kOp, "size", size, size.size(), 1);
  if (mode == "nearest") return nearest(x, first, size, options);
  if (mode == "area") return by_area(x, first, size);
  if (mode != "linear" && mode != "bilinear" && mode != "trilinear" && mode != "bicubic") {
    refuse(kOp, "mode is '{}'; expected nearest, linear, bilinear, trilinear, bicubic or area", mode);
  }
  // The last axis needs slow gathers within vectors, so it goes first, while an enlarged image has the fewest
  // rows.
  Var result = cast(x, working_type(x.dtype()));
  for (int axis = x.rank() - 1; axis >= first; --axis) {
    result = filtered(result, axis, size[axis - first], mode == "bicubic" ? 4 : 2, options);
  }
  return cast(result, float_type(x.dtype()));
}

}  // namespace jute
