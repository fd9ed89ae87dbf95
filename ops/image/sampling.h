/// Operators that read images [N, C, spatial...] between their pixels, at places that are data. Each is a weighted sum
/// of gathers, so the image and the places both get a gradient.
#pragma once

#include <string_view>

#include "ops/nn/convolution.h"

namespace jute {

/// x at the places of `grid` [N, out..., axes], which run from -1 to 1 and list the last axis first. `mode` is
/// bilinear, nearest or bicubic, and `padding` is zeros, border or reflection.
Var grid_sample(const Var& x, const Var& grid, std::string_view mode = "bilinear", std::string_view padding = "zeros",
                bool align_corners = false);
/// The grid that applies the affine maps `theta` [N, axes, axes + 1] to an image of `size`, [N, C, spatial...].
Var affine_grid(const Var& theta, const Shape& size, bool align_corners = false);

/// For each box (y1, x1, y2, x2), in fractions of the distance from the first pixel to the last, its part of the image
/// that `box_index` names, resampled to `size`. `mode` is bilinear or nearest. What lies outside is `fill`.
Var crop_and_resize(const Var& x, const Var& boxes, const Var& box_index, const Dims& size,
                    std::string_view mode = "bilinear", double fill = 0);

struct RoiAlignment {
  double spatial_scale = 1;
  /// The samples of each cell along each axis. Under 1, it is the cell's size rounded up, and the call syncs.
  std::int64_t sampling_ratio = -1;
  /// Whether a pixel's centre is at a half.
  bool aligned = false;
  /// avg or max, of a cell's samples.
  std::string_view mode = "avg";
};

/// Each box (image, x1, y1, x2, y2) cut into cells, as [boxes, C, size...]. `roi_align` combines samples between the
/// pixels. `roi_pool` takes each cell's largest pixel, or 0 if it has none, and syncs.
Var roi_align(const Var& x, const Var& boxes, const Dims& size, const RoiAlignment& options = {});
Var roi_pool(const Var& x, const Var& boxes, const Dims& size, double spatial_scale = 1);

/// A convolution whose taps are moved by `offset` [N, G * taps * 2, out...], as pairs (dy, dx) for each of G groups of
/// channels, and scaled by `mask` [N, G * taps, out...]. `bias` and `mask` may be absent. The weight gives the groups.
Var deform_conv2d(const Var& x, const Var& offset, const Var& weight, const Var& bias = {},
                  const ConvOptions& options = {}, const Var& mask = {});

}  // namespace jute
