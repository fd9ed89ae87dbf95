/// Resizing along the last axes of a Var.
#pragma once

#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// The details of resampling, under ONNX's names.
struct Resampling {
  /// Where a result's element lies in x: half_pixel, pytorch_half_pixel, half_pixel_symmetric, tf_half_pixel_for_nn,
  /// align_corners or asymmetric. The default is asymmetric for the mode nearest, and half_pixel otherwise.
  std::string_view coordinate_mode = {};
  /// floor, ceil, round_prefer_floor or round_prefer_ceil.
  std::string_view nearest_mode = "floor";
  double cubic_coeff = -0.75;
  /// Whether neighbours outside x lose their weight to the others. Otherwise they repeat the edge.
  bool exclude_outside = false;
};

/// Resamples the last axes of x to `size`, by default as PyTorch does.
/// `mode` is nearest, linear (also called bilinear and trilinear), bicubic or area.
Var interpolate(const Var& x, const Dims& size, std::string_view mode = "bilinear", Resampling options = {});

}  // namespace jute
