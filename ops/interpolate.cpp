#include "ops/interpolate.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/promotion.h"
#include "ops/windows.h"

namespace jute {
namespace {

constexpr std::string_view kOp = "interpolate";

/// A resampling filter: how many neighbours it takes, and the weight of one at a distance.
struct Filter {
  int taps;
  double (*weight)(double distance);
  /// Whether a place before the first element is moved onto it.
  bool starts_at_zero;
};

constexpr Filter kLinear{2, [](double distance) { return 1 - distance; }, true};

/// Keys's cubic, with PyTorch's parameter.
constexpr Filter kCubic{4,
                        [](double d) {
                          constexpr double kA = -0.75;
                          return d <= 1 ? ((kA + 2) * d - (kA + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * kA;
                        },
                        false};

/// Where element `place` of `count` lies among `size` elements.
double source_place(std::int64_t place, std::int64_t count, std::int64_t size, bool align_corners) {
  if (!align_corners) {
    return (static_cast<double>(place) + 0.5) * static_cast<double>(size) / static_cast<double>(count) - 0.5;
  }
  return count > 1 ? static_cast<double>(place * (size - 1)) / static_cast<double>(count - 1) : 0;
}

/// The places and weights of an axis are tables made here: they are small, and exact.
Var filtered(const Var& x, int axis, std::int64_t count, const Filter& filter, bool align_corners) {
  const std::int64_t size = x.shape()[axis];
  Shape shape = x.shape(), table_shape{count};
  shape[axis] = count;
  while (table_shape.rank() < x.rank() - axis) table_shape.push_back(1);

  Var total;
  std::vector<std::int32_t> places(count);
  std::vector<double> weights(count);
  for (int tap = 1 - filter.taps / 2; tap <= filter.taps / 2; ++tap) {
    for (std::int64_t place = 0; place < count; ++place) {
      double centre = source_place(place, count, size, align_corners);
      if (filter.starts_at_zero) centre = std::max(centre, 0.0);
      const double neighbour = std::floor(centre) + tap;
      places[place] = static_cast<std::int32_t>(std::clamp(neighbour, 0.0, static_cast<double>(size - 1)));
      weights[place] = filter.weight(std::abs(neighbour - centre));
    }
    Access access{{coordinates_of(shape)}};
    access.map.point[axis] = access.add_data(array(places, table_shape), {0, size - 1});
    const Var weight = x.dtype() == Dtype::float64
                           ? array(weights, table_shape)
                           : array(std::vector<float>(weights.begin(), weights.end()), table_shape);
    const Var term = gathered(x, shape, std::move(access)) * weight.stopped();
    total = total.defined() ? total + term : term;
  }
  return total;
}

Var nearest(const Var& x, int first, const Dims& size) {
  Shape shape = x.shape();
  std::ranges::copy(size, shape.begin() + first);
  Point point = coordinates_of(shape);
  for (int axis = first; axis < x.rank(); ++axis) point[axis] = floor_div(point[axis] * x.shape()[axis], shape[axis]);
  return gathered(x, shape, {{std::move(point)}});
}

Var by_area(const Var& x, int first, const Dims& size) {
  std::vector<Windows> windows;
  for (int axis = first; axis < x.rank(); ++axis) {
    windows.push_back(proportional_windows(x.shape()[axis], size[axis - first]));
  }
  return window_means(x, windows, false);
}

}  // namespace

Var interpolate(const Var& x, const Dims& size, std::string_view mode, bool align_corners) {
  const int first = checked_first_spatial(kOp, x, size.size());
  checked_per_axis(kOp, "size", size, size.size(), 1);
  if (mode == "nearest") return nearest(x, first, size);
  if (mode == "area") return by_area(x, first, size);
  if (mode != "linear" && mode != "bilinear" && mode != "trilinear" && mode != "bicubic") {
    refuse(kOp, "mode is '{}'; expected nearest, linear, bilinear, trilinear, bicubic or area", mode);
  }
  // The last axis needs gathers within vectors. It goes first, while an image that grows has the fewest rows.
  Var result = cast(x, working_type(x.dtype()));
  for (int axis = x.rank() - 1; axis >= first; --axis) {
    result = filtered(result, axis, size[axis - first], mode == "bicubic" ? kCubic : kLinear, align_corners);
  }
  return cast(result, float_type(x.dtype()));
}

}  // namespace jute
