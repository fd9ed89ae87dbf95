/// Random values are fixed at the call: each is a pure function of the seed, the call's number and its own place.
/// So they fuse, can be recomputed, and do not depend on the order of syncs or the number of threads.
#pragma once

#include <cstdint>
#include <optional>

#include "ops/base/operand.h"

namespace jute {

/// Starts the sequence of calls again. Until it is called, the seed comes from the system.
void set_seed(std::uint64_t seed);
std::uint64_t get_seed();

/// Uniform in [0, 1).
Var rand(const Shape& shape, Dtype dtype = Dtype::float32);
/// Normal, with mean 0 and variance 1.
Var randn(const Shape& shape, Dtype dtype = Dtype::float32);
/// Uniform from `low` to `high`, which is left out.
Var randint(std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype = Dtype::int32);
/// The numbers from 0 to `count` - 1, shuffled. It syncs.
Var randperm(std::int64_t count, Dtype dtype = Dtype::int32);

/// Normal. Without a `shape` it is that of the mean and the deviation, which get a gradient.
Var normal(const Operand& mean, const Operand& deviation, const std::optional<Shape>& shape = {},
           Dtype dtype = Dtype::float32);
/// 1 with each element's probability and else 0, in their dtype.
Var bernoulli(const Var& probabilities);
/// `count` places in each row of `weights`, drawn in proportion to them. Weights are not negative, and not all 0.
/// Without replacement, those of 0 come last.
Var multinomial(const Var& weights, std::int64_t count, bool replacement = false);
/// A gamma variate of scale 1 for each positive `concentration`. It has a gradient, which the host computes.
Var standard_gamma(const Var& concentration);

}  // namespace jute
