/// Random Vars and the seed, from ops/random/.
#include "ops/random/random.h"

#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "bindings/glue/creator.h"
#include "bindings/jittor_rules/mixed_precision.h"

namespace jute::python {
namespace {

Var random(const Shape& shape, Dtype dtype, std::string_view type) {
  if (type == "uniform") return jittor::mixed_leaf(rand(shape, dtype));
  if (type == "normal") return jittor::mixed_leaf(randn(shape, dtype));
  throw ValueError(fmt::format(R"(random: type is "{}"; expected "uniform" or "normal")", type));
}

Var integers(std::int64_t low, std::optional<std::int64_t> high, const Shape& shape, Dtype dtype) {
  return high ? randint(low, *high, shape, dtype) : randint(0, low, shape, dtype);
}

}  // namespace

void bind_random(Api& api) {
  const struct {
    const char* name;
    Maker make;
    const char *doc, *like_example;
  } makers[] = {
      {"rand", rand, R"(Uniform in [0, 1).

>>> jt.rand(2, 3).shape
[2,3,])",
       R"(>>> jt.rand_like([4, 5]).shape
[2,])"},
      {"randn", randn, R"(Normal, with mean 0 and variance 1.

>>> jt.randn((2, 3)).shape
[2,3,])",
       R"(>>> jt.randn_like([4, 5]).shape
[2,])"},
  };
  for (const auto& [name, make, doc, like_example] : makers) {
    creator(
        api, name,
        [name, make](const nb::args& size, MaybeDtype dtype, Flag requires_grad) {
          const Var values = jittor::mixed_leaf(make_from(name, make, size, dtype.value_or(Dtype::float32)));
          return requires_grad ? values : values.stopped();
        },
        doc, "size"_a, "dtype"_a.none() = "float32", "requires_grad"_a = true);
    creator(
        api, fmt::format("{}_like", name),
        [make](const Var& x, MaybeDtype dtype) {
          return jittor::mixed_leaf(make(x.shape(), dtype.value_or(is_float(x.dtype()) ? x.dtype() : Dtype::float32)));
        },
        docstring(fmt::format("`{}` with the shape of x.", name), like_example), "x"_a, "dtype"_a = nb::none());
  }
  api.function("random", random, "shape"_a, "dtype"_a = "float32", "type"_a = "uniform",
               R"(`rand` if `type` is "uniform", and `randn` if it is "normal".

>>> jt.random((2, 3)).shape
[2,3,])");
  creator(api, "randint", integers, R"(Uniform integers from `low` to `high`, which is left out. With one bound, from 0.

>>> jt.randint(1, 7, (2, 3)).shape
[2,3,])",
          "low"_a, "high"_a = nb::none(), "shape"_a = nb::make_tuple(1), "dtype"_a = "int32");
  creator(
      api, "randint_like",
      [](const Var& x, std::int64_t low, std::optional<std::int64_t> high, MaybeDtype dtype) {
        return integers(low, high, x.shape(), dtype.value_or(x.dtype()));
      },
      R"(`randint` with the shape of x, and by default its dtype.

>>> jt.randint_like([0, 0], 4, 5)
jt.Var([4 4], dtype=int32))",
      "x"_a, "low"_a, "high"_a = nb::none(), "dtype"_a = nb::none());
  creator(api, "randperm", randperm, R"(The numbers from 0 to n - 1, shuffled.

>>> sorted(jt.randperm(4).tolist())
[0, 1, 2, 3])",
          "n"_a, "dtype"_a = "int32");
  creator(
      api, "normal",
      [](const Operand& mean, const Operand& deviation, const Shape& size, Dtype dtype) {
        return normal(mean, deviation, size.empty() ? std::nullopt : std::optional(size), dtype);
      },
      R"(Normal. `mean` and `std` are numbers, or Vars that give the size and get a gradient.

>>> jt.normal([1.0, 2.0], 0)
jt.Var([1. 2.], dtype=float32))",
      "mean"_a, "std"_a, "size"_a = nb::none(), "dtype"_a = "float32");
  api.method("bernoulli", bernoulli, "input", R"(1 with each element's probability and else 0, in their dtype.

>>> jt.bernoulli([0.0, 1.0])
jt.Var([0. 1.], dtype=float32))");
  api.method(
      "multinomial",
      [](const Var& weights, std::int64_t count, Flag replacement) { return multinomial(weights, count, replacement); },
      "weights", "num_samples"_a, "replacement"_a = false,
      R"(Draws indices from each row in proportion to its weights, which are not negative and not all 0.

>>> jt.multinomial([0, 5, 0], 2, replacement=True)
jt.Var([1 1], dtype=int32))");
  api.function("standard_gamma", standard_gamma, "concentration"_a,
               R"(A gamma variate of scale 1 for each concentration, which gets a gradient.

>>> jt.standard_gamma([0.5, 3.0]) > 0
jt.Var([ True  True], dtype=bool))");
  api.function("poisson", poisson, "input"_a, R"(A Poisson variate for each rate, as a float.

>>> jt.poisson([0.0, 1000.0]) > 0
jt.Var([False  True], dtype=bool))");
  api.internal("_rand_by_key", rand_by_key);
  api.internal("_randn_by_key", randn_by_key);
  api.internal("_randint_by_key", randint_by_key);
  api.module
      .def(
          "set_seed", [](std::int64_t seed) { set_seed(static_cast<std::uint64_t>(seed)); }, "seed"_a,
          "Seeds jute alone. Random values are fixed at the call that makes them.")
      .def("get_seed", [] { return static_cast<std::int64_t>(get_seed()); }, "The seed in use.");
  api.publish("set_seed");
  api.publish("get_seed");
}

}  // namespace jute::python
