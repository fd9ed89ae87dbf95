/// Nonlinearities, softmax and dropout.
#pragma once

#include <optional>

#include "ops/operand.h"

namespace jute {

Var relu(const Var& x);
Var relu6(const Var& x);
/// `scale` may be a Var that broadcasts, which makes it PReLU.
Var leaky_relu(const Var& x, const Operand& scale = 0.01);
Var elu(const Var& x, double alpha = 1);
/// Exact, or by the usual approximation with tanh.
Var gelu(const Var& x, bool approximate = false);
Var silu(const Var& x);
Var mish(const Var& x);
/// log(1 + exp(beta x)) / beta, and x itself where beta x passes `threshold`.
Var softplus(const Var& x, double beta = 1, double threshold = 20);
Var log_sigmoid(const Var& x);
Var hardtanh(const Var& x, double low = -1, double high = 1);
Var hardsigmoid(const Var& x);
Var hardswish(const Var& x);

/// No `dims` means all elements together.
Var softmax(const Var& x, const Dims& dims = {});
Var log_softmax(const Var& x, const Dims& dims = {});

/// Zeroes elements with probability `p`, and scales the rest by 1 / (1 - p). A `mask_shape` that broadcasts to x
/// drops whole channels or samples.
Var dropout(const Var& x, double p, const std::optional<Shape>& mask_shape = {});

}  // namespace jute
