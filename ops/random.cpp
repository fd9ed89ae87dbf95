#include "ops/random.h"

#include <cmath>
#include <numbers>
#include <random>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/nodes.h"
#include "ops/promotion.h"
#include "ops/search.h"
#include "runtime/lock.h"

namespace jute {
namespace {

/// Guarded by the graph's lock.
struct Generator {
  std::uint64_t seed;
  std::uint64_t calls = 0;
};

Generator& generator() {
  static Generator current{std::random_device{}() >> 1};  // 31 bits, which every other library takes as a seed.
  return current;
}

/// 64 fresh bits for each element of `shape`.
Var random_bits(std::string_view op, const Shape& shape) {
  const GraphLock lock;
  const Shape checked = checked_shape(op, shape);
  const Var place = cast(place_among(checked, Axes::all(checked.rank())), Dtype::uint64);
  const Var stream = constant(generator().calls++, Dtype::uint64), seed = constant(generator().seed, Dtype::uint64);
  return elementwise(op, Prim::philox, Dtype::uint64, {&place, &stream, &seed});
}

/// The bits of a float's significand: so many make a fraction that rounding cannot take to 1.
int precision_of(Dtype dtype) {
  if (is_half(dtype)) return dtype == Dtype::float16 ? 11 : 8;
  return dtype == Dtype::float32 ? 24 : 53;
}

/// The top `count` of `bits`, as a fraction.
Var fraction(const Var& bits, int count, Dtype dtype) {
  const Var top = cast(right_shift(bits, 64 - count), count < 32 ? Dtype::int32 : Dtype::int64);
  return cast(top, dtype) * std::ldexp(1.0, -count);
}

}  // namespace

void set_seed(std::uint64_t seed) {
  const GraphLock lock;
  generator() = {seed};
}

std::uint64_t get_seed() {
  const GraphLock lock;
  return generator().seed;
}

Var rand(const Shape& shape, Dtype dtype) {
  require_float("rand", dtype);
  return fraction(random_bits("rand", shape), precision_of(dtype), dtype).detached();
}

Var randn(const Shape& shape, Dtype dtype) {
  require_float("randn", dtype);
  const Dtype working = working_type(dtype);
  const bool wide = working == Dtype::float64;
  const int count = wide ? 53 : 31;
  const Var bits = random_bits("randn", shape), more_bits = wide ? random_bits("randn", shape) : left_shift(bits, 32);
  // Box and Muller's transform. Half a step keeps the logarithm's argument above 0.
  const Var radius = sqrt(-2 * log(fraction(bits, count, working) + std::ldexp(0.5, -count)));
  return cast(radius * cos(fraction(more_bits, count, working) * (2 * std::numbers::pi)), dtype).detached();
}

Var randint(std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype) {
  if (low >= high) refuse("randint", "low {} should be less than high {}", low, high);
  if (!Scalar(low).fits(dtype) || !Scalar(high - 1).fits(dtype)) {
    refuse<OverflowError>("randint", "{} cannot hold the values from {} to {}", name_of(dtype), low, high - 1);
  }
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return cast(cast(random_bits("randint", shape) % count, Dtype::int64) + low, dtype).detached();
}

Var randperm(std::int64_t count, Dtype dtype) { return cast(sort(random_bits("randperm", {count})).indices, dtype); }

}  // namespace jute
