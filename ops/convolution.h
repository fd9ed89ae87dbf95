/// Convolutions over 1, 2 or 3 spatial axes, with PyTorch's layouts. The weight's rank says how many.
#pragma once

#include "ops/operand.h"

namespace jute {

/// Each list has one number for every spatial axis, or one for all.
struct ConvOptions {
  Dims stride = {1}, padding = {0}, dilation = {1};
  std::int64_t groups = 1;
};

/// x [N, C, spatial...] and weight [O, C / groups, kernel...] give [N, O, spatial...]. N and `bias` may be absent.
Var conv(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});

/// The gradient of `conv` for its image: weight is [C, O / groups, kernel...].
Var conv_transpose(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {},
                   const Dims& output_padding = {0});

}  // namespace jute
