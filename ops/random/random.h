/// Random values. Each is fixed at the call, as a pure function of the seed, the call's number and its own position. So
/// they fuse, can be recomputed, and do not depend on the order of syncs or the number of threads.
#pragma once

#include <cstdint>
#include <optional>

#include "ops/base/operand.h"

namespace jute {

/// Sets the seed and restarts the count of calls. The first seed comes from the system.
void set_seed(std::uint64_t seed);
std::uint64_t get_seed();

/// Uniform in [0, 1).
Var rand(const Shape& shape, Dtype dtype = Dtype::float32);
/// Normal, with mean 0 and variance 1.
Var randn(const Shape& shape, Dtype dtype = Dtype::float32);
/// Uniform from `low` to `high`, which is left out.
Var randint(std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype = Dtype::int32);
/// The numbers from 0 to `count` - 1, shuffled.
Var randperm(std::int64_t count, Dtype dtype = Dtype::int32);

/// The same three as pure functions of `key`, which holds one integer. They leave jute's own seed and count alone, and
/// serve a caller that has a generator of its own.
Var rand_by_key(const Var& key, const Shape& shape, Dtype dtype);
Var randn_by_key(const Var& key, const Shape& shape, Dtype dtype);
Var randint_by_key(const Var& key, std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype);

/// Normal, with a gradient for `mean` and `deviation`. The default shape is their broadcast.
Var normal(const Operand& mean, const Operand& deviation, const std::optional<Shape>& shape = {},
           Dtype dtype = Dtype::float32);
/// Each element is 1 with the given probability, and else 0, in the dtype of `probabilities`.
Var bernoulli(const Var& probabilities);
/// Draws `count` indices from each row of `weights`, in proportion to the weights, which must not be negative or all 0.
/// Without replacement, indices of weight 0 come last.
Var multinomial(const Var& weights, std::int64_t count, bool replacement = false);
/// A gamma variate of scale 1 for each positive `concentration`. It has a gradient, which the host computes.
Var standard_gamma(const Var& concentration);
/// A Poisson variate for each rate, in the rates' float dtype, with no gradient. The host draws them, one after
/// another. A rate that is negative, NaN or past 1e18 raises ValueError at the next wait.
Var poisson(const Var& rates);

}  // namespace jute
