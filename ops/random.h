/// Random values are fixed at the call: each is a pure function of the seed, the call's number and its own place.
/// So they fuse, can be recomputed, and do not depend on the order of syncs or the number of threads.
#pragma once

#include <cstdint>

#include "ops/operand.h"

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

}  // namespace jute
