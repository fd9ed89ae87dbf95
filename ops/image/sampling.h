/// Operators that sample images [N, C, spatial...] between their pixels, at coordinates that a Var gives. Each is a
/// weighted sum of gathers, so both the image and the coordinates get a gradient.
#pragma once

#include <string_view>

#include "ops/nn/convolution.h"

namespace jute {

/// Samples x at the coordinates in `grid` [N, out..., axes], which run from -1 to 1 and list the last axis first.
/// `mode` is bilinear, nearest or bicubic, and `padding` is zeros, border or reflection.
Var grid_sample(const Var& x, const Var& grid, std::string_view mode = "bilinear", std::string_view padding = "zeros",
                bool align_corners = false);
/// The grid that applies the affine maps `theta` [N, axes, axes + 1] to an image of `size`, [N, C, spatial...].
Var affine_grid(const Var& theta, const Shape& size, bool align_corners = false);

/// Crops each box (y1, x1, y2, x2) from the image that `box_index` names, and resamples it to `size`. Coordinates run
/// from 0 at the first pixel to 1 at the last. `mode` is bilinear or nearest. Samples outside the image are `fill`.
Var crop_and_resize(const Var& x, const Var& boxes, const Var& box_index, const Dims& size,
                    std::string_view mode = "bilinear", double fill = 0);

struct RoiAlignment {
  double spatial_scale = 1;
  /// The number of samples per cell along each axis. Under 1, it is the cell's size rounded up, and the call syncs.
  std::int64_t sampling_ratio = -1;
  /// Whether the centre of pixel i is at i + 0.5 rather than at i.
  bool aligned = false;
  /// How a cell's samples are combined: avg or max.
  std::string_view mode = "avg";
};

/// Cut each box (image, x1, y1, x2, y2) into cells, and give [boxes, C, size...]. `roi_align` combines bilinear
/// samples. `roi_pool` takes each cell's largest pixel, or 0 if it has none, and syncs.
Var roi_align(const Var& x, const Var& boxes, const Dims& size, const RoiAlignment& options = {});
Var roi_pool(const Var& x, const Var& boxes, const Dims& size, double spatial_scale = 1);

/// A convolution whose taps are moved by `offset` [N, G * taps * 2, out...], as pairs (dy, dx) for each of G groups of
/// channels, and scaled by `mask` [N, G * taps, out...]. `bias` and `mask` may be absent. The weight's shape sets the
/// number of convolution groups.
Var deform_conv2d(const Var& x, const Var& offset, const Var& weight, const Var& bias = {},
                  const ConvOptions& options = {}, const Var& mask = {});

}  // namespace jute
