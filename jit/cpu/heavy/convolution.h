/// The methods for a convolution on the CPU, and when each applies.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/convolution_params.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {

/// A convolution or either of its gradients, in the terms of convolution_params.h. `params` has the sizes, but no
/// schedule yet.
struct ConvolutionProblem {
  Argument source, filter, target;
  abi::ConvolutionParams params;
  bool is_weight_gradient;
  /// The number of pixels in the target.
  Int pixels;
};

/// Chooses a method, and schedules it.
HeavySchedule schedule_convolution(const HeavyNode& node, const Machine& machine);

/// Whether Winograd's method applies. The batch and image sizes play no part, so that other sizes take the same kernel
/// and round alike.
bool suits_winograd(const abi::ConvolutionParams& params, Dtype dtype);
HeavySchedule schedule_winograd(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine);

/// Whether the kernel of few_channels.h is the better choice. That depends on the weights too, unless the images are so
/// small that most of a plane would be padding.
bool suits_few_channels(const ConvolutionProblem& problem, const Machine& machine);
HeavySchedule schedule_few_channels(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine);

}  // namespace jute::jit::heavy
