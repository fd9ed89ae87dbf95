#pragma once

#include "codegen_templates/cpu/heavy/convolution/convolution_params.h"

namespace jute::abi {

/// A tile is 4 by 4 pixels of the target. Transformed, it and the 6 by 6 pixels that it reads are 36 points.
constexpr Int kWinogradTile = 4;
constexpr Int kWinogradPoints = 36;

/// Channels and columns come in multiples of this, which whole vectors fill on every target.
constexpr Int kWinogradGrain = 16;

enum class WinogradMode : Int {
  /// The smaller operand is transformed into the workspace by one of these first. Each task of `convolve` transforms
  /// its own part of the other, which so never leaves the cache.
  transform_filter,
  transform_source,
  convolve,
  /// The weights' gradient, and the sum of its parts if the tiles were cut.
  correlate,
  add_partials,
};

/// Its addresses are those of ConvolutionPlan.
struct WinogradParams {
  WinogradMode mode;
  /// The image's gradient is a convolution with the taps reversed.
  Int reversed;
  Int source_height, source_width, image_stride, row_stride, pixel_stride;
  Int target_height, target_width;
  Int top_padding, left_padding;
  Int tiles_down, tiles_across;
  FilterStrides filter;
  Int filter_taps[kSpatialAxes];

  Cut tiles, channels, columns;
  /// For `convolve`, which of the two stages went before.
  WinogradMode shared;
  /// For `correlate`, how many of a task's tiles are transformed at a time.
  Int tile_block;
  /// The columns that a task works on at a time.
  Int column_block;
  /// Places in the scratch, in elements. The transformed source is at 0.
  Int right_offset, sums_offset;
};

/// The step between points, for a matrix at each.
constexpr Int point_stride(Int rows, Int columns) { return padded_stride(rows * columns); }

}  // namespace jute::abi
