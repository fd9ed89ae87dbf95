/// Vars from nothing, and random ones.
#include "ops/core/creation.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "bindings/glue/api.h"
#include "bindings/glue/mixed_precision.h"
#include "ops/base/checks.h"
#include "ops/random/random.h"

namespace jute::python {
namespace {

using Maker = Var (*)(const Shape&, Dtype);
using MaybeDtype = std::optional<Dtype>;

/// Applies the options that every creation function takes to its result.
nb::object with_options(const std::string& name, const Var& result, const nb::kwargs& options) {
  const nb::object made = wrap(result);
  nb::object out;
  for (const auto [key, value] : options) {
    const auto option = nb::cast<std::string_view>(key);
    if (option != "device" && option != "requires_grad" && option != "out" && option != "layout" &&
        option != "pin_memory") {
      refuse<TypeError>(name, "there is no argument '{}'", option);
    }
    if (value.is_none()) continue;
    if (option == "device") made.attr("to")("device"_a = value);
    if (option == "requires_grad") made.attr("requires_grad") = nb::bool_(value);
    if (option == "out") out = nb::borrow(value);
  }
  if (out && handle_of(out) == nullptr) refuse<TypeError>(name, "out is {}; expected a Var", nb::repr(out).c_str());
  return out ? out.attr("assign")(made) : made;
}

template <class... Arguments>
auto taking_options(std::string name, const auto& make, std::function<Var(Arguments...)>* /*signature*/) {
  return [name = std::move(name), make](Arguments... arguments, const nb::kwargs& options) {
    return nb::borrow<nb::typed<nb::object, Var>>(with_options(name, make(arguments...), options));
  };
}

/// `jt.name(..., device=None, requires_grad=None, out=None, layout=None, pin_memory=None)`.
void creator(Api& api, const std::string& name, const auto& make, const std::string& doc, const auto&... arguments) {
  using Signature = decltype(std::function(make));
  std::string whole = doc;
  whole.insert(std::min(doc.find("\n\n"), doc.size()),  // Before the example.
               " It also takes `device`, `requires_grad` and `out`, and ignores `layout` and `pin_memory`.");
  api.function(name.c_str(), taking_options(name, make, static_cast<Signature*>(nullptr)), arguments..., "options"_a,
               whole);
}

/// `make(2, 3)`, `make((2, 3))` or `make((2, 3), "int32")`.
Var make_from(const char* name, Maker make, const nb::args& arguments, Dtype dtype) {
  const std::size_t count = arguments.size();
  const nb::handle last = count > 1 ? nb::handle(arguments[count - 1]) : nb::handle(Py_None);
  if (!last.is_none() && !is_data(last)) {
    return make(sizes_of(name, nb::object(nb::handle(arguments)[nb::slice(count - 1)])), checked_dtype(name, last));
  }
  return make(sizes_of(name, arguments), dtype);
}

void bind_constants(Api& api) {
  const struct {
    const char* name;
    Maker make;
    const char *doc, *like_example, *new_example;
  } makers[] = {
      {"zeros", zeros, R"(Zeros.

>>> jt.zeros(2, dtype="int32")
jt.Var([0 0], dtype=int32))",
       R"(>>> jt.zeros_like([4, 5])
jt.Var([0 0], dtype=int32))",
       R"(>>> jt.array([7]).new_zeros(3)
jt.Var([0 0 0], dtype=int32))"},
      {"ones", ones, R"(Ones.

>>> jt.ones(2, dtype="int32")
jt.Var([1 1], dtype=int32))",
       R"(>>> jt.ones_like([4, 5])
jt.Var([1 1], dtype=int32))",
       R"(>>> jt.array([7]).new_ones(3)
jt.Var([1 1 1], dtype=int32))"},
      {"empty", empty, R"(A Var whose values are unspecified.

>>> jt.empty(2, 3).shape
[2,3,])",
       R"(>>> jt.empty_like([4, 5]).shape
[2,])",
       R"(>>> jt.array([7]).new_empty((2, 3)).shape
[2,3,])"},
  };
  for (const auto& [name, make, doc, like_example, new_example] : makers) {
    creator(
        api, name,
        [name, make](const nb::args& shape, MaybeDtype dtype) {
          return make_from(name, make, shape, dtype.value_or(Dtype::float32));
        },
        doc, "shape"_a, "dtype"_a.none() = "float32");
    creator(
        api, fmt::format("{}_like", name),
        [make](const Var& x, MaybeDtype dtype) { return make(x.shape(), dtype.value_or(x.dtype())); },
        docstring(fmt::format("`{}` with the shape of x, and by default its dtype.", name), like_example), "x"_a,
        "dtype"_a = nb::none());
    api.method(
        fmt::format("new_{}", name).c_str(), [make](const Var& x, const Shape& size) { return make(size, x.dtype()); },
        "x", "size"_a, docstring("The same with the dtype of x.", new_example));
  }
  creator(
      api, "tensor", [](nb::handle data, MaybeDtype dtype) { return to_var("tensor", data, dtype); }, R"(`array`.

>>> jt.tensor([1, 2], "float32")
jt.Var([1. 2.], dtype=float32))",
      "data"_a, "dtype"_a = nb::none());
  creator(
      api, "array", [](nb::handle data, MaybeDtype dtype) { return to_var("array", data, dtype); }, "The same.",
      "data"_a, "dtype"_a = nb::none());
  creator(api, "full", full, R"(Every element is `val`.

>>> jt.full(2, 7)
jt.Var([7. 7.], dtype=float32))",
          "shape"_a, "val"_a, "dtype"_a = "float32");
  creator(
      api, "full_like",
      [](const Var& x, Scalar value, MaybeDtype dtype) { return full(x.shape(), value, dtype.value_or(x.dtype())); },
      R"(`full` with the shape of x, and by default its dtype.

>>> jt.full_like([4, 5], 7)
jt.Var([7 7], dtype=int32))",
      "x"_a, "val"_a, "dtype"_a = nb::none());
  api.method(
      "new_full", [](const Var& x, const Shape& size, Scalar value) { return full(size, value, x.dtype()); }, "x",
      "size"_a, "val"_a, R"(`full` with the dtype of x.

>>> jt.array([7]).new_full(3, 4)
jt.Var([4 4 4], dtype=int32))");
}

VarTuple all_indices(const Shape& shape, Dtype dtype) {
  std::vector<Var> coordinates;
  coordinates.reserve(shape.rank());
  for (int dim = 0; dim < shape.rank(); ++dim) coordinates.push_back(index(shape, dim, dtype));
  return tuple_of(coordinates);
}

void bind_ranges(Api& api) {
  creator(
      api, "arange",
      [](Scalar start, std::optional<Scalar> end, Scalar step, MaybeDtype dtype) {
        return end ? arange(start, *end, step, dtype) : arange(0, start, step, dtype);
      },
      R"(Python's `range`, also for floats. By default int32, or float32 if an argument is a float.

>>> jt.arange(5, 0, -2)
jt.Var([5 3 1], dtype=int32))",
      "start"_a = 0, "end"_a = nb::none(), "step"_a = 1, "dtype"_a = nb::none());
  creator(
      api, "linspace",
      [](double start, double end, std::int64_t steps, MaybeDtype dtype) {
        return linspace(start, end, steps, dtype.value_or(Dtype::float32));
      },
      R"(`steps` evenly spaced values, with both ends.

>>> jt.linspace(0, 2, 3)
jt.Var([0. 1. 2.], dtype=float32))",
      "start"_a, "end"_a, "steps"_a, "dtype"_a = nb::none());
  creator(
      api, "logspace",
      [](double start, double end, std::int64_t steps, double base, MaybeDtype dtype) {
        return logspace(start, end, steps, base, dtype.value_or(Dtype::float32));
      },
      R"(`base` to the powers that `linspace` gives.

>>> jt.logspace(0, 2, 3)
jt.Var([  1.  10. 100.], dtype=float32))",
      "start"_a, "end"_a, "steps"_a, "base"_a = 10.0, "dtype"_a = nb::none());
  creator(
      api, "eye",
      [](std::int64_t rows, std::optional<std::int64_t> columns, Dtype dtype) {
        return eye(rows, columns.value_or(rows), dtype);
      },
      R"(A matrix with ones on its diagonal.

>>> jt.eye(2, 3)
jt.Var([[1. 0. 0.]
 [0. 1. 0.]], dtype=float32))",
      "n"_a, "m"_a = nb::none(), "dtype"_a = "float32");

  constexpr const char* kOne = "Each element is its own coordinate along `dim`.";
  constexpr const char* kAll = "A Var of coordinates for each axis.";
  api.method(
      "index", [](const Handle& a, int dim, Dtype dtype) { return index(a.var().shape(), dim, dtype); }, "a", "dim"_a,
      "dtype"_a = "int32", docstring(kOne, R"(>>> jt.index((2, 3), 1)
jt.Var([[0 1 2]
 [0 1 2]], dtype=int32))"));
  api.method(
      "index", [](const Handle& a, Dtype dtype) { return all_indices(a.var().shape(), dtype); }, "a",
      "dtype"_a = "int32", kAll);
  api.function(
      "index", [](const Shape& shape, int dim, Dtype dtype) { return index(shape, dim, dtype); }, "shape"_a, "dim"_a,
      "dtype"_a = "int32", kOne);
  api.function("index", all_indices, "shape"_a, "dtype"_a = "int32", kAll);
}

Var random(const Shape& shape, Dtype dtype, std::string_view type) {
  if (type == "uniform") return mixed_leaf(rand(shape, dtype));
  if (type == "normal") return mixed_leaf(randn(shape, dtype));
  throw ValueError(fmt::format(R"(random: type is "{}"; expected "uniform" or "normal")", type));
}

Var integers(std::int64_t low, std::optional<std::int64_t> high, const Shape& shape, Dtype dtype) {
  return high ? randint(low, *high, shape, dtype) : randint(0, low, shape, dtype);
}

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
          const Var values = mixed_leaf(make_from(name, make, size, dtype.value_or(Dtype::float32)));
          return requires_grad ? values : values.stopped();
        },
        doc, "size"_a, "dtype"_a.none() = "float32", "requires_grad"_a = true);
    creator(
        api, fmt::format("{}_like", name),
        [make](const Var& x, MaybeDtype dtype) {
          return mixed_leaf(make(x.shape(), dtype.value_or(is_float(x.dtype()) ? x.dtype() : Dtype::float32)));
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
      R"(Draws places from each row in proportion to its weights, which are not negative and not all 0.

>>> jt.multinomial([0, 5, 0], 2, replacement=True)
jt.Var([1 1], dtype=int32))");
  api.function("standard_gamma", standard_gamma, "concentration"_a,
               R"(A gamma variate of scale 1 for each concentration, which gets a gradient.

>>> jt.standard_gamma([0.5, 3.0]) > 0
jt.Var([ True  True], dtype=bool))");
  api.module
      .def(
          "set_seed", [](std::int64_t seed) { set_seed(static_cast<std::uint64_t>(seed)); }, "seed"_a,
          "Seeds jute alone. Random values are fixed at the call that makes them.")
      .def("get_seed", [] { return static_cast<std::int64_t>(get_seed()); }, "The seed in use.");
  api.publish("set_seed");
  api.publish("get_seed");
}

}  // namespace

void bind_creation(Api& api) {
  bind_constants(api);
  bind_ranges(api);
  bind_random(api);
}

}  // namespace jute::python
