/// Convolutions over 1, 2 or 3 spatial axes, as the weight's rank says, with PyTorch's layouts.
#pragma once

#include "ops/base/padding.h"

namespace jute {

/// Each list has one number for every spatial axis, or one for all.
struct ConvOptions {
  Dims stride = {1};
  Padding padding = {};
  Dims dilation = {1};
  std::int64_t groups = 1;
};

/// x [N, C, spatial...] and weight [O, C / groups, kernel...] give [N, O, spatial...]. N and `bias` may be absent.
/// Two operands of 8-bit integers are summed exactly, into int32. All others give floats.
Var conv(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});

/// The transposed convolution, which is the gradient of `conv` for its image. The weight is [C, O / groups, kernel...].
/// A padding of "same" makes the result's size the input's times the stride.
Var conv_transpose(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {},
                   const Dims& output_padding = {0});

}  // namespace jute
