/// Nonlinearities, softmax and dropout.
#pragma once

#include <optional>
#include <utility>

#include "ops/base/operand.h"

namespace jute {

Var relu(const Var& x);
Var relu6(const Var& x);
/// `scale` may be a Var that broadcasts, which makes it PReLU.
Var leaky_relu(const Var& x, const Operand& scale = 0.01);
Var elu(const Var& x, double alpha = 1);
/// The exact GELU, or the usual approximation with tanh.
Var gelu(const Var& x, bool approximate = false);
/// x * sigmoid(beta x).
Var silu(const Var& x, double beta = 1);
Var mish(const Var& x);
/// log(1 + exp(beta x)) / beta, and x itself where beta x passes `threshold`.
Var softplus(const Var& x, double beta = 1, double threshold = 20);
Var log_sigmoid(const Var& x);
Var hardtanh(const Var& x, double low = -1, double high = 1);
/// slope x + offset, limited to between 0 and 1.
Var hardsigmoid(const Var& x, double slope = 1.0 / 6, double offset = 0.5);
Var hardswish(const Var& x);
/// x / (1 + |x|).
Var softsign(const Var& x);

/// `leaky_relu` with one weight, one for each channel (axis 1), or weights of higher rank that broadcast.
Var prelu(const Var& x, const Var& weight);
/// `leaky_relu` with a slope from `lower` to `upper`: in `training` a random one for each element, else their mean.
Var rrelu(const Var& x, double lower = 1.0 / 8, double upper = 1.0 / 3, bool training = false);

/// These split `dim` into halves a and b, and give a * sigmoid(b), a * gelu(b), and tanh(a) * sigmoid(b).
Var glu(const Var& x, int dim = -1);
Var geglu(const Var& x, int dim = -1, bool approximate = false);
Var gtu(const Var& x, int dim = -1);

/// Empty `dims` means all elements together. `eps` is added to the denominator, once the maximum has been subtracted.
Var softmax(const Var& x, const Dims& dims = {}, double eps = 0);
Var log_softmax(const Var& x, const Dims& dims = {}, double eps = 0);

/// Zeroes elements with probability `p`, and scales the rest by 1 / (1 - p). A `mask_shape` that broadcasts to x
/// drops whole channels or samples.
Var dropout(const Var& x, double p, const std::optional<Shape>& mask_shape = {});
/// The same, and also returns the mask, which is true for the elements that are kept.
std::pair<Var, Var> dropout_with_mask(const Var& x, double p, const std::optional<Shape>& mask_shape = {});

}  // namespace jute
