/// Vars from nothing, and random ones.
#include "ops/creation.h"

#include <fmt/core.h>

#include "bindings/api.h"
#include "ops/random.h"

namespace jute::python {
namespace {

using Maker = Var (*)(const Shape&, Dtype);
using MaybeDtype = std::optional<Dtype>;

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
    const char* doc;
  } makers[] = {
      {"zeros", zeros, "Zeros."}, {"ones", ones, "Ones."}, {"empty", empty, "A Var whose values are unspecified."}};
  for (const auto& [name, make, doc] : makers) {
    api.function(
        name, [name, make](const nb::args& shape, Dtype dtype) { return make_from(name, make, shape, dtype); },
        "shape"_a, "dtype"_a = "float32", doc);
    api.function(
        fmt::format("{}_like", name).c_str(),
        [make](const Var& x, MaybeDtype dtype) { return make(x.shape(), dtype.value_or(x.dtype())); }, "x"_a,
        "dtype"_a = nb::none(), "The same with the shape of x, and by default its dtype.");
    api.method(
        fmt::format("new_{}", name).c_str(), [make](const Var& x, const Shape& size) { return make(size, x.dtype()); },
        "x", "size"_a, "The same with the dtype of x.");
  }
  api.function("full", full, "shape"_a, "val"_a, "dtype"_a = "float32", "Every element is `val`.");
  api.function(
      "full_like",
      [](const Var& x, Scalar value, MaybeDtype dtype) { return full(x.shape(), value, dtype.value_or(x.dtype())); },
      "x"_a, "val"_a, "dtype"_a = nb::none(), "`full` with the shape of x, and by default its dtype.");
  api.method(
      "new_full", [](const Var& x, const Shape& size, Scalar value) { return full(size, value, x.dtype()); }, "x",
      "size"_a, "val"_a, "`full` with the dtype of x.");
}

VarTuple all_indices(const Shape& shape, Dtype dtype) {
  std::vector<Var> coordinates;
  coordinates.reserve(shape.rank());
  for (int dim = 0; dim < shape.rank(); ++dim) coordinates.push_back(index(shape, dim, dtype));
  return tuple_of(coordinates);
}

void bind_ranges(Api& api) {
  api.function(
      "arange",
      [](Scalar start, std::optional<Scalar> end, Scalar step, MaybeDtype dtype) {
        return end ? arange(start, *end, step, dtype) : arange(0, start, step, dtype);
      },
      "start"_a = 0, "end"_a = nb::none(), "step"_a = 1, "dtype"_a = nb::none(),
      "Python's `range`, also for floats. By default int32, or float32 if an argument is a float.");
  api.function("linspace", linspace, "start"_a, "end"_a, "steps"_a, "dtype"_a = "float32",
               "`steps` evenly spaced values, with both ends.");
  api.function(
      "eye",
      [](std::int64_t rows, std::optional<std::int64_t> columns, Dtype dtype) {
        return eye(rows, columns.value_or(rows), dtype);
      },
      "n"_a, "m"_a = nb::none(), "dtype"_a = "float32", "A matrix with ones on its diagonal.");

  constexpr const char* kOne = "Each element is its own coordinate along `dim`.";
  constexpr const char* kAll = "A Var of coordinates for each axis.";
  api.method(
      "index", [](const Handle& a, int dim, Dtype dtype) { return index(a.var().shape(), dim, dtype); }, "a", "dim"_a,
      "dtype"_a = "int32", kOne);
  api.method(
      "index", [](const Handle& a, Dtype dtype) { return all_indices(a.var().shape(), dtype); }, "a",
      "dtype"_a = "int32", kAll);
  api.function(
      "index", [](const Shape& shape, int dim, Dtype dtype) { return index(shape, dim, dtype); }, "shape"_a, "dim"_a,
      "dtype"_a = "int32", kOne);
  api.function("index", all_indices, "shape"_a, "dtype"_a = "int32", kAll);
}

Var random(const Shape& shape, Dtype dtype, std::string_view type) {
  if (type == "uniform") return rand(shape, dtype);
  if (type == "normal") return randn(shape, dtype);
  throw ValueError(fmt::format(R"(random: type is "{}"; expected "uniform" or "normal")", type));
}

void bind_random(Api& api) {
  const struct {
    const char* name;
    Maker make;
    const char* doc;
  } makers[] = {{"rand", rand, "Uniform in [0, 1)."}, {"randn", randn, "Normal, with mean 0 and variance 1."}};
  for (const auto& [name, make, doc] : makers) {
    api.function(
        name,
        [name, make](const nb::args& size, Dtype dtype, Flag requires_grad) {
          const Var values = make_from(name, make, size, dtype);
          return requires_grad ? values : values.stopped();
        },
        "size"_a, "dtype"_a = "float32", "requires_grad"_a = true, doc);
    api.function(
        fmt::format("{}_like", name).c_str(),
        [make](const Var& x, MaybeDtype dtype) {
          return make(x.shape(), dtype.value_or(is_float(x.dtype()) ? x.dtype() : Dtype::float32));
        },
        "x"_a, "dtype"_a = nb::none(), "The same with the shape of x.");
  }
  api.function("random", random, "shape"_a, "dtype"_a = "float32", "type"_a = "uniform",
               R"(`rand` if `type` is "uniform", and `randn` if it is "normal".)");
  api.function(
      "randint",
      [](std::int64_t low, std::optional<std::int64_t> high, const Shape& shape, Dtype dtype) {
        return high ? randint(low, *high, shape, dtype) : randint(0, low, shape, dtype);
      },
      "low"_a, "high"_a = nb::none(), "shape"_a = nb::make_tuple(1), "dtype"_a = "int32",
      "Uniform integers from `low` to `high`, which is left out. With one bound, from 0.");
  api.function("randperm", randperm, "n"_a, "dtype"_a = "int32", "The numbers from 0 to n - 1, shuffled. It syncs.");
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
