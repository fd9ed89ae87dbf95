/// Normalisations. Variances are biased, and taken about the mean, so a large offset loses nothing.
/// `weight` and `bias` may be absent (`Var{}`).
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// Over the last axes of x, whose sizes are `normalized_shape`.
Var layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight = {}, const Var& bias = {},
               double eps = 1e-5);

/// x is [N, C, ...], and `weight` and `bias` are [C].
Var group_norm(const Var& x, std::int64_t groups, const Var& weight = {}, const Var& bias = {}, double eps = 1e-5);
Var instance_norm(const Var& x, const Var& weight = {}, const Var& bias = {}, double eps = 1e-5);

struct BatchNormed {
  Var output;
  /// The running statistics after this batch, stopped. They are absent if none were given.
  Var running_mean, running_var;
};

/// In training it uses the batch's statistics, and moves the running ones towards them by `momentum`.
/// Otherwise it uses the running ones.
BatchNormed batch_norm(const Var& x, const Var& running_mean, const Var& running_var, const Var& weight = {},
                       const Var& bias = {}, bool training = false, double momentum = 0.1, double eps = 1e-5);

/// Training, by the statistics of all ranks' batches together, in which each of this rank's samples counts `times`.
BatchNormed batch_norm_over_ranks(const Var& x, const Var& running_mean, const Var& running_var, const Var& weight = {},
                                  const Var& bias = {}, double momentum = 0.1, double eps = 1e-5, double times = 1);

/// x over its p-norm along `dims`, and zeros for zeros. `eps` bounds the sum under the root, or a norm that takes none.
Var normalize(const Var& x, double p = 2, const Dims& dims = {1}, double eps = 0);

}  // namespace jute
