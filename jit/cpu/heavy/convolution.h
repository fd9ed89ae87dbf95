#pragma once

#include "codegen_templates/cpu/heavy/convolution/convolution_params.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {

/// Any of the three convolution kinds in the terms of convolution_plan.h. The plan has its sizes, but no schedule.
struct ConvolutionProblem {
  Argument source, filter, target;
  abi::ConvolutionParams params;
  bool is_weight_gradient;
  /// Of the target.
  Int pixels;
};

HeavySchedule schedule_convolution(const HeavyNode& node, const Machine& machine);

/// Decided by the weights alone, so that another batch or image size takes the same kernel and rounds alike.
bool suits_winograd(const abi::ConvolutionParams& params, Dtype dtype);
HeavySchedule schedule_winograd(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine);

/// Decided by the weights too, unless the images are so small that most of a plane would be padding.
bool suits_few_channels(const ConvolutionProblem& problem, const Machine& machine);
HeavySchedule schedule_few_channels(const ConvolutionProblem& problem, const HeavyNode& node, const Machine& machine);

}  // namespace jute::jit::heavy
