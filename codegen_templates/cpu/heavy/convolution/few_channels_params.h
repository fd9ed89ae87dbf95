#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// Target place i reads source place i + origin + tap * tap_step.
struct FewChannelsAxis {
  Int origin, taps, tap_step, filter_stride;
  /// The places that the axis takes in a plane. Those past the source are zeros, and pad both it and the next.
  Int pitch;
};

/// The source or the target, whose channels are dense.
struct FewChannelsImages {
  Int height, width;
  Int image_stride, line_stride, pixel_stride;
};

enum class FewChannelsMode : Int {
  convolve,
  /// Gives the weights' gradient as [part, column, channel, tap] in the workspace.
  correlate,
  /// Adds those up. A task is one column.
  add_partials,
};

/// Its addresses and words mean what they do in a ConvolutionPlan.
struct FewChannelsParams {
  FewChannelsMode mode;
  FewChannelsAxis down, across;
  FewChannelsImages source, target;
  Int images;
  Int channels, columns;
  Int channel_stride, column_stride;
  /// The first and the last place of a plane that target place 0 reads.
  Int lowest, highest;

  /// The tasks. For the weights' gradient, the parts of the places follow from shapes alone.
  Cut positions, column_parts;
  /// The target places that are copied to planes at a time.
  Int block;
  /// In the scratch, in elements. The list of steps is at 0.
  Int pixels_offset, source_offset, source_stride, target_offset, target_stride;
};

/// Where one channel and tap lies in the planes of the source and in a column of the filter.
struct FewChannelsStep {
  Int source, filter;
};

/// The weights' gradient is summed for so many columns at a time.
constexpr Int kFewChannelsColumns = 4;

}  // namespace jute::abi
