/// Normalisations. Variances are biased, and computed about the mean, so a large offset costs no precision.
/// `weight` and `bias` may be absent (`Var{}`).
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// Normalises over the last axes of x, whose sizes are `normalized_shape`.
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

/// Batch norm in training, with the statistics of all ranks' batches together. Each of this rank's samples has the
/// weight `times` in them.
BatchNormed batch_norm_over_ranks(const Var& x, const Var& running_mean, const Var& running_var, const Var& weight = {},
                                  const Var& bias = {}, double momentum = 0.1, double eps = 1e-5, double times = 1);

/// Divides x by its p-norm along `dims`; zeros stay zeros. `eps` is a lower bound on the sum under the root, or for a p
/// of 0, 1 or infinity on the norm itself.
Var normalize(const Var& x, double p = 2, const Dims& dims = {1}, double eps = 0);

}  // namespace jute
