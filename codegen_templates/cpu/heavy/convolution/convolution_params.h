#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// Convolutions with fewer get leading axes of size 1.
constexpr int kSpatialAxes = 3;

/// The source is what taps read: the image, or the upstream for the image's gradient. The target is the other side.
struct ConvolutionAxis {
  Int source_size, source_stride, target_size;
  Int taps, stride, padding, dilation;
  /// In the image's gradient, places that are equal modulo the stride form a phase, which only one in `tap_skip` taps
  /// reaches. Otherwise both are 1.
  Int phases, tap_skip;
};

/// A filter has taps, channels that are summed over, and columns, which are the target's channels.
struct FilterStrides {
  Int taps[kSpatialAxes];
  Int channel, column, group;
};

/// The layouts are those of convolution.h; depthwise.h and thin.h give their own.
enum class ConvolutionMode : Int {
  /// Copies the weights into the workspace, as [group, strip, tap, channel, column].
  pack_filter,
  /// Patches times the packed filter gives the target.
  convolve,
  /// Transposed patches times the upstream gives [depth part, group, tap, channel, column] in the workspace.
  correlate,
  /// Adds those up into the weights' gradient.
  unpack_filter,
};

/// Its addresses are source, filter, target and workspace. For the weights' gradient, the filter is the result and the
/// target is the upstream. The target is dense.
struct ConvolutionParams {
  ConvolutionMode mode;
  ConvolutionAxis axes[kSpatialAxes];
  Int transposed;
  Int images, image_stride;
  /// Channels and columns are those of one group.
  Int groups, channels, columns;
  Int taps, phases;

  FilterStrides filter;
  /// The sizes that go with filter.taps. They are merged into the last where they can be.
  Int filter_taps[kSpatialAxes];
  /// The tasks that pack or unpack the filter.
  Cut filter_channels, strips;

  ProductCuts cuts;
  /// Places in the scratch, in elements. The lists of runs are at 0.
  Int left_offset, right_offset, sums_offset;
};

/// Elements that are consecutive both in a patch and in the source.
struct Run {
  Int position, length;
  /// From the patch's origin: in elements, and along each axis.
  Int offset, shift[kSpatialAxes];
};

}  // namespace jute::abi
