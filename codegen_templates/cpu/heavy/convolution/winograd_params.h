/// The arguments of the Winograd kernel, which jit/cpu/heavy/winograd.cpp fills in.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/convolution_params.h"

namespace jute::abi {

/// A tile is 4 by 4 pixels of the target, and reads 6 by 6 of the source. Its transform has 36 points.
constexpr Int kWinogradTile = 4;
constexpr Int kWinogradPoints = 36;

/// Channels and columns are taken in grains of this many, which whole vectors fill on every target. A last grain that
/// would be short overlaps the one before, so a task must have at least one whole grain of each.
constexpr Int kWinogradGrain = 16;

/// What one Call of the kernel does.
enum class WinogradMode : Int {
  /// One of these two runs first, and transforms the smaller operand into the workspace. Each task of `convolve`
  /// transforms its own part of the other operand, so that part never leaves the cache.
  transform_filter,
  transform_source,
  convolve,
  /// These compute the weights' gradient, and add up its partial sums if the tiles were cut.
  correlate,
  add_partials,
};

/// The kernel's addresses are those of ConvolutionParams, and then the filter's kept transform, or null.
struct WinogradParams {
  WinogradMode mode;
  /// Whether the taps are reversed, which makes the convolution the image's gradient.
  Int reversed;
  Int source_height, source_width, image_stride, row_stride, pixel_stride;
  Int target_height, target_width;
  Int top_padding, left_padding;
  Int tiles_down, tiles_across;
  FilterStrides filter;
  Int filter_taps[kSpatialAxes];

  /// The number of groups, and the distance between their parts of the workspace.
  Int groups, group_workspace;
  /// `channels` and `columns` count those of one group.
  Cut tiles, channels, columns;
  /// For `convolve`, the mode that filled the workspace: `transform_filter` or `transform_source`.
  WinogradMode shared;
  /// For `correlate`, how many of a task's tiles are transformed at a time.
  Int tile_block;
  /// How many columns a task works on at a time.
  Int column_block;
  /// Offsets into the scratch, in elements. The transformed source is at 0.
  Int right_offset, sums_offset;
};

/// Returns the stride between the matrices of two neighbouring points.
constexpr Int point_stride(Int rows, Int columns) { return padded_stride(rows * columns); }

}  // namespace jute::abi
