#include "ops/random/random.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "jit/ir/sizes.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/core/special.h"
#include "ops/index/ranks.h"
#include "ops/index/sort.h"
#include "ops/reduce/scan.h"
#include "ops/shape/join.h"
#include "runtime/graph/tape.h"
#include "runtime/process/generator.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Where an operator's random bits come from: jute's generator, or else `key`.
struct Source {
  Var key = {};
  std::int64_t draws = 0;

  /// 64 fresh bits for each element of `shape`.
  Var bits(std::string_view op, const Shape& shape) {
    const GraphLock lock;
    const Shape checked = checked_shape(op, shape);
    const Var position = cast(flat_position(checked, Axes::all(checked.rank())), Dtype::uint64);
    const auto [stream, seed] = key.defined() ? draw_by_key(op) : record_draw();
    return elementwise(op, Prim::philox, Dtype::uint64, {&position, &stream, &seed});
  }

  Draw draw_by_key(std::string_view op) {
    require_integer(op, key.dtype());
    if (key.numel() != 1) refuse(op, "the key has shape {}; expected one element", to_string(key.shape()));
    return {constant(draws++, Dtype::uint64), node::reshape(cast(key, Dtype::uint64), {})};
  }
};

Var random_bits(std::string_view op, const Shape& shape) { return Source().bits(op, shape); }

/// The number of bits in a float's significand. A fraction of that many bits is exact, so it cannot round up to 1.
int precision_of(Dtype dtype) {
  if (is_half(dtype)) return dtype == Dtype::float16 ? 11 : 8;
  return dtype == Dtype::float32 ? 24 : 53;
}

/// Turns the top `count` of 64 random bits into a fraction in [0, 1).
Var fraction(const Var& bits, int count, Dtype dtype) {
  const Var top = cast(right_shift(bits, 64 - count), count < 32 ? Dtype::int32 : Dtype::int64);
  return cast(top, dtype) * std::ldexp(1.0, -count);
}

Var uniform_from(Source source, const Shape& shape, Dtype dtype) {
  require_float("rand", dtype);
  return fraction(source.bits("rand", shape), precision_of(dtype), dtype).detached();
}

Var normal_from(Source source, const Shape& shape, Dtype dtype) {
  require_float("randn", dtype);
  const Dtype working = working_type(dtype);
  const bool wide = working == Dtype::float64;
  const int count = wide ? 53 : 31;
  const Var bits = source.bits("randn", shape), more_bits = wide ? source.bits("randn", shape) : left_shift(bits, 32);
  // Box and Muller's transform. Half a step keeps the logarithm's argument above 0.
  const Var radius = sqrt(-2 * log(fraction(bits, count, working) + std::ldexp(0.5, -count)));
  return cast(radius * cos(fraction(more_bits, count, working) * (2 * std::numbers::pi)), dtype).detached();
}

Var integers_from(Source source, std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype) {
  if (low >= high) refuse("randint", "low {} should be less than high {}", low, high);
  if (!Scalar(low).fits(dtype) || !Scalar(high - 1).fits(dtype)) {
    refuse<OverflowError>("randint", "{} cannot hold the values from {} to {}", name_of(dtype), low, high - 1);
  }
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return cast(cast(source.bits("randint", shape) % count, Dtype::int64) + low, dtype).detached();
}

/// Marsaglia and Tsang's rejection method, for an `alpha` of at least 1. The number of draws is fixed, so that they
/// fuse. Over 95% are accepted, so fewer than two elements in 10^8 reject every draw; those get a value near the mode.
Var gamma_by_rejection(const Var& alpha) {
  constexpr int kDraws = 6;
  const Var d = alpha - 1.0 / 3, c = rsqrt(9 * d);
  Var accepted = constant(1, alpha.dtype());
  for (int draw = 0; draw < kDraws; ++draw) {
    const Var z = randn(alpha.shape(), alpha.dtype()), v = pow(1 + c * z, 3);
    // A negative v is rejected through log(0) = -infinity, since a NaN would trip check_nan.
    const Var bound = 0.5 * sqr(z) + d * (1 - v + log(maximum(v, 0)));
    accepted = where(log(rand(alpha.shape(), alpha.dtype())) < bound, v, accepted);
  }
  return d * accepted;
}

std::int64_t poisson_count(double rate, std::mt19937_64& engine) {
  constexpr double kHighestRate = 1e18;  // The counts must fit in 64 bits.
  constexpr double kHighestSearched = 64;
  if (!(rate >= 0) || rate > kHighestRate) refuse("poisson", "a rate is {}; expected 0 to {}", rate, kHighestRate);
  if (rate > kHighestSearched) return std::poisson_distribution<std::int64_t>(rate)(engine);
  // One uniform number is spent on the probabilities of 0, 1, 2 and so on. Rounding may leave some of it over.
  double left = static_cast<double>(engine() >> 11) * 0x1p-53, probability = std::exp(-rate);
  std::int64_t count = 0;
  while (left > probability && probability > 0x1p-100) {
    left -= probability;
    probability *= rate / static_cast<double>(++count);
  }
  return count;
}

/// The inputs are the rates and a seed. Each block of rates has an engine of its own, on any number of threads.
void draw_poisson(std::span<const Tensor> in, std::span<const Tensor> out) {
  constexpr std::int64_t kBlock = 4096;
  const std::int64_t size = in[0].shape.numel();
  in_parallel(ceil_div(size, kBlock), 32 * kBlock, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t block = first; block < end; ++block) {
      std::mt19937_64 engine(*in[1].as<const std::uint64_t>() + block);
      for (std::int64_t k = block * kBlock; k < std::min((block + 1) * kBlock, size); ++k) {
        out[0].as<std::int64_t>()[k] = poisson_count(in[0].as<const double>()[k], engine);
      }
    }
  });
}

}  // namespace

void set_seed(std::uint64_t seed) {
  const GraphLock lock;
  Tape::spoil("sets the random seed");
  generator() = {seed};
}

std::uint64_t get_seed() {
  const GraphLock lock;
  return generator().seed;
}

Var rand(const Shape& shape, Dtype dtype) { return uniform_from({}, shape, dtype); }
Var randn(const Shape& shape, Dtype dtype) { return normal_from({}, shape, dtype); }
Var randint(std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype) {
  return integers_from({}, low, high, shape, dtype);
}

Var rand_by_key(const Var& key, const Shape& shape, Dtype dtype) { return uniform_from({key}, shape, dtype); }
Var randn_by_key(const Var& key, const Shape& shape, Dtype dtype) { return normal_from({key}, shape, dtype); }
Var randint_by_key(const Var& key, std::int64_t low, std::int64_t high, const Shape& shape, Dtype dtype) {
  return integers_from({key}, low, high, shape, dtype);
}

Var randperm(std::int64_t count, Dtype dtype) { return cast(sort(random_bits("randperm", {count})).indices, dtype); }

Var normal(const Operand& mean, const Operand& deviation, const std::optional<Shape>& shape, Dtype dtype) {
  constexpr std::string_view kOp = "normal";
  require_float(kOp, dtype);
  if (deviation.is_number() && !(deviation.number().to_double() >= 0)) {
    refuse(kOp, "std is {}; expected at least 0", to_string(deviation.number()));
  }
  if (!shape && mean.is_number() && deviation.is_number()) refuse(kOp, "mean and std are numbers, so it needs a size");
  const Var centre = as_var(kOp, mean, dtype), spread = as_var(kOp, deviation, dtype);
  const Shape common = checked_broadcast(kOp, centre.shape(), spread.shape());
  if (shape && !broadcasts_to(common, checked_shape(kOp, *shape))) {
    refuse(kOp, "shape {} does not broadcast to the size {}", to_string(common), to_string(*shape));
  }
  return randn(shape.value_or(common), dtype) * spread + centre;
}

Var bernoulli(const Var& probabilities) {
  return cast(rand(probabilities.shape(), working_type(probabilities.dtype())) < probabilities, probabilities.dtype());
}

Var multinomial(const Var& weights, std::int64_t count, bool replacement) {
  require_axes("multinomial", "weights", weights);
  const std::int64_t size = weights.shape().back();
  if (size == 0 || count < 0 || (!replacement && count > size)) {
    refuse("multinomial", "cannot draw {} samples from {} weights{}", count, size,
           replacement ? "" : " without replacement");
  }
  if (!replacement) {
    // Each index waits an exponential time, with its weight as the rate. The shortest times are the draws, in order.
    constexpr double kShortest = 1e-20;
    const Dtype working = working_type(weights.dtype());
    return topk(cast(weights, working) / maximum(-log(1 - rand(weights.shape(), working)), kShortest), count).indices;
  }
  Shape shape = weights.shape();
  shape.back() = count;
  const Var running = cumsum(cast(weights, Dtype::float64).stopped());
  const Var drawn = rand(checked_shape("multinomial", shape), Dtype::float64) * narrow(running, -1, size - 1, 1);
  return minimum(searchsorted(running, drawn, true), size - 1);
}

Var standard_gamma(const Var& concentration) {
  const Dtype working = working_type(concentration.dtype());
  const Var alpha = cast(concentration, working), fixed = alpha.stopped(), is_small = fixed < 1;
  // Gamma(a) is Gamma(a + 1) * U ** (1 / a). It could underflow, and is kept above 0 for users who take its log.
  const Var shrink = where(is_small, exp(log(1 - rand(alpha.shape(), working)) / fixed), 1);
  const Var sample =
      maximum(gamma_by_rejection(where(is_small, fixed + 1, fixed)) * shrink, std::numeric_limits<float>::min());
  const auto pullback = [](std::span<const Var> in, std::span<const Var> out, std::span<const Var> upstream) {
    return std::vector<Var>{upstream[0] * gamma_sample_slope(in[0], out[0])};
  };
  return cast(with_pullback({alpha}, {where(fixed > 0, sample, std::numeric_limits<double>::quiet_NaN())}, pullback)[0],
              float_type(concentration.dtype()));
}

Var poisson(const Var& rates) {
  const std::vector<Var> inputs{cast(rates, Dtype::float64), random_bits("poisson", {1})};
  return cast(on_host(inputs, {{Dtype::int64, rates.shape()}}, draw_poisson, "poisson")[0], float_type(rates.dtype()));
}

}  // namespace jute
