/// Constants and ranges, from ops/core/creation.h.
#include "ops/core/creation.h"

#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "bindings/glue/creator.h"

namespace jute::python {
namespace {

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
      "index", [](const Shape& shape, int dim, Dtype dtype) { return index(jittor::with_an_axis(shape), dim, dtype); },
      "shape"_a, "dim"_a, "dtype"_a = "int32", kOne);
  api.function("index", all_indices, "shape"_a, "dtype"_a = "int32", kAll);
}

}  // namespace

void bind_creation(Api& api) {
  bind_constants(api);
  bind_ranges(api);
}

}  // namespace jute::python
