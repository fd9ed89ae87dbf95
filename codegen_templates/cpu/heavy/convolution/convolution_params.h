/// The arguments of the convolution kernels, which jit/cpu/heavy/convolution.cpp fills in.
///
/// A tap is one position of the filter's window. The upstream is the gradient of the convolution's output.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// A convolution with fewer spatial axes gets leading axes of size 1.
constexpr int kSpatialAxes = 3;

/// One spatial axis. The source is the tensor that the window slides over: the image, or the upstream for the image's
/// gradient. The target is the tensor with a pixel for each position of the window.
struct ConvolutionAxis {
  Int source_size, source_stride, target_size;
  Int taps, stride, padding, dilation;
  /// For the image's gradient, target positions that are equal modulo the stride form a phase. Only one tap in
  /// `tap_skip` contributes to a phase. For the other kinds both are 1.
  Int phases, tap_skip;
};

/// The strides of the weights. Channels are summed over, and columns are the target's channels.
struct FilterStrides {
  Int taps[kSpatialAxes];
  Int channel, column, group;
};

/// What one Call of a kernel does. The layouts are those of convolution.h; depthwise.h and few_outputs.h state their
/// own.
enum class ConvolutionMode : Int {
  /// Copies the weights into the workspace, as [group, strip, tap, channel, column].
  pack_filter,
  /// Multiplies the patches by the packed filter, into the target.
  convolve,
  /// Multiplies the transposed patches by the upstream. That gives partial sums of the weights' gradient, as [depth
  /// part, group, tap, channel, column] in the workspace.
  correlate,
  /// Adds up the partial sums, into the weights' gradient.
  unpack_filter,
};

/// The kernel's addresses are source, filter, target and workspace. For the weights' gradient, the filter is the result
/// and the target is the upstream. The target is dense.
struct ConvolutionParams {
  ConvolutionMode mode;
  ConvolutionAxis axes[kSpatialAxes];
  /// Whether this is the image's gradient, which is a transposed convolution.
  Int transposed;
  Int images, image_stride;
  /// `channels` and `columns` count those of one group.
  Int groups, channels, columns;
  /// The products over all spatial axes.
  Int taps, phases;

  FilterStrides filter;
  /// The sizes that go with the strides in filter.taps. Axes are merged into the last one where their strides allow.
  Int filter_taps[kSpatialAxes];
  /// The tasks that pack or unpack the filter.
  Cut filter_channels, strips;

  ProductCuts cuts;
  /// Offsets into the scratch, in elements. The lists of runs are at 0.
  Int left_offset, right_offset, sums_offset;
};

/// Elements that are consecutive both in a patch and in the source.
struct Run {
  /// The run's start within the patch, and its number of elements.
  Int position, length;
  /// The run's distance from the patch's origin in the source: in elements, and in pixels along each axis.
  Int offset, shift[kSpatialAxes];
};

}  // namespace jute::abi
