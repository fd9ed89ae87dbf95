/// The arguments of the kernel in few_channels.h, which jit/cpu/heavy/few_channels.cpp fills in.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// One spatial axis. Target position i reads source position i + origin + tap * tap_step.
struct FewChannelsAxis {
  Int origin, taps, tap_step, filter_stride;
  /// The axis's length in a plane. Positions past the source hold zeros, which pad both this line or image and the
  /// next.
  Int pitch;
};

/// The sizes and strides of the source or the target. Their channels are dense.
struct FewChannelsImages {
  Int height, width;
  Int image_stride, line_stride, pixel_stride;
};

/// What one Call of the kernel does.
enum class FewChannelsMode : Int {
  convolve,
  /// Computes partial sums of the weights' gradient, as [part, column, channel, tap] in the workspace.
  correlate,
  /// Adds up the partial sums. A task is one column.
  add_partials,
};

/// The kernel's addresses, and the terms used here, are those of ConvolutionParams.
struct FewChannelsParams {
  FewChannelsMode mode;
  FewChannelsAxis down, across;
  FewChannelsImages source, target;
  Int images;
  Int channels, columns;
  Int channel_stride, column_stride;
  /// The first and the last position of a plane that target position 0 reads.
  Int lowest, highest;

  /// The tasks. For the weights' gradient the cut of the positions orders a sum, so it depends on shapes alone.
  Cut positions, column_parts;
  /// How many target positions are copied to planes at a time.
  Int block;
  /// Offsets and strides in the scratch, in elements. The list of steps is at 0.
  Int pixels_offset, source_offset, source_stride, target_offset, target_stride;
};

/// The offsets of one channel and tap: in the planes of the source, and in a column of the filter.
struct FewChannelsStep {
  Int source, filter;
};

/// How many columns of the weights' gradient are summed at a time.
constexpr Int kFewChannelsColumns = 4;

}  // namespace jute::abi
