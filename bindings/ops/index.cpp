/// `x[...]`, and the operators that index by a Var or by an expression.
#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "ops/base/checks.h"
#include "ops/index/gather.h"
#include "ops/index/reindex.h"
#include "ops/index/subscript.h"

namespace jute::python {
namespace {

using Strings = std::vector<std::string>;

/// A Var is an index array even if it has one element, and a bool is not a number here.
std::optional<std::int64_t> integer_key(nb::handle key) {
  if (PyTuple_Check(key.ptr()) || PySlice_Check(key.ptr())) return std::nullopt;  // The quick way out.
  const auto number = number_of(key);
  if (!number || number->dtype() != Dtype::int64) return std::nullopt;
  return number->bits_as(Dtype::int64);
}

std::optional<std::int64_t> slice_bound(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  // As in Python, a bound past the range of sizes is clipped.
  const Py_ssize_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(value, -PY_SSIZE_T_MAX);
}

Subscript subscript_of(std::string_view op, nb::handle key) {
  if (PySlice_Check(key.ptr())) {
    const auto* slice = reinterpret_cast<const PySliceObject*>(key.ptr());
    return Slice{slice_bound(slice->start), slice_bound(slice->stop), slice_bound(slice->step).value_or(1)};
  }
  if (key.is_none()) return NewAxis{};
  if (key.ptr() == Py_Ellipsis) return Ellipsis{};
  if (const Handle* handle = handle_of(key)) return handle->var();
  if (const auto integer = integer_key(key)) return *integer;
  if (is_data(key) && !number_of(key)) return to_var(op, key);
  throw TypeError(fmt::format("{}: a subscript must be an integer, a slice, None, ... or an array, but one is {}", op,
                              nb::repr(key).c_str()));
}

std::vector<Subscript> subscripts_of(std::string_view op, nb::handle key) {
  std::vector<Subscript> subscripts;
  if (PyTuple_Check(key.ptr())) {
    subscripts.reserve(PyTuple_GET_SIZE(key.ptr()));
    for (const nb::handle item : nb::borrow<nb::tuple>(key)) subscripts.push_back(subscript_of(op, item));
  } else {
    subscripts.push_back(subscript_of(op, key));
  }
  return subscripts;
}

Var get(const Var& x, nb::handle key) { return getitem(x, subscripts_of("getitem", key)); }

/// A list or an array goes straight to `dtype`, so that it loses nothing by narrowing.
Operand value_for(Dtype dtype, nb::handle value, Var& storage) {
  if (handle_of(value) != nullptr || number_of(value)) return to_operand(value, storage);
  return storage = to_var("setitem", value, dtype);
}

Var set(const Var& x, nb::handle key, nb::handle value, std::string_view op) {
  Var storage;
  return setitem(x, subscripts_of("setitem", key), value_for(x.dtype(), value, storage), op);
}

nb::typed<nb::object, Var> get_from(Handle& self, nb::handle key) {
  std::vector<Subscript> subscripts = subscripts_of("getitem", key);
  const GraphLock lock;
  nb::object result = wrap(detail::call(getitem, self.var(), subscripts));
  if (is_basic(subscripts)) handle_of(result)->descend_from(self, std::move(subscripts));
  return result;
}

void set_in(Handle& self, nb::handle key, nb::handle value) {
  Var storage;
  self.set_items(subscripts_of("setitem", key), value_for(self.var().dtype(), value, storage));
}

void bind_gathers(Api& api) {
  api.method("gather", gather, "x", "dim"_a, "index"_a, "Picks along `dim`. The result has the shape of `index`.");
  api.modifier("scatter", scatter, "x", "dim"_a, "index"_a, "src"_a, "reduce"_a = "void",
               "Writes `src` where `gather` would read. `reduce` may be add, multiply, maximum or minimum.");
  api.method("index_select", index_select, "x", "dim"_a, "index"_a, "The slices along `dim` that `index` names.");
  api.method("index_select", index_select, "input", "dim"_a, "indices"_a,
             "The same, under the names in Jittor's code.");
  api.modifier("index_add", index_add, "x", "dim"_a, "index"_a, "tensor"_a,
               "Adds the slices of `tensor` to those along `dim` that `index` names. Repeats add up.");

  // Despite its name, Jittor's index_fill_ leaves x alone.
  for (const char* name : {"index_fill", "index_fill_"}) {
    api.method(name, index_fill, "x", "dim"_a, "indexs"_a, "val"_a,
               "A new Var with `val` in the slices along `dim` that `indexs` names.");
  }
  api.method(
      "take",
      [](const Var& x, const Var& indices, std::optional<int> dim, std::string_view mode, Scalar fill) {
        if (mode != "raise" && mode != "fill") refuse("take", "mode is '{}'; expected raise or fill", mode);
        return take(x, indices, dim, mode == "fill" ? std::optional(fill) : std::nullopt);
      },
      "x", "indices"_a, "dim"_a = nb::none(), "mode"_a = "raise", "fill_value"_a = 0,
      R"(`index_select`, of the flattened x by default. In the mode "fill", an index outside [0, size) gives `fill_value`.)");
  api.method("masked_select", masked_select, "x", "mask"_a,
             "The elements where `mask` is true, as a vector. The two broadcast. It syncs.");
  api.method("gather_nd", gather_nd, "x", "indices"_a,
             "The slices of x at the coordinates that lie along the last axis of `indices`.");
  api.modifier(
      "scatter_nd", scatter_nd, "x", "indices"_a, "updates"_a, "reduce"_a = "void",
      "Writes `updates` where `gather_nd` would read. `reduce` may be add, subtract, multiply, maximum or minimum.");
  for (const auto& [name, op] : {std::pair{"segment_sum", &segment_sum}, std::pair{"segment_max", &segment_max},
                                 std::pair{"segment_min", &segment_min}}) {
    api.method(
        name, op, "x", "segment_ids"_a, "num_segments"_a,
        "Combines the slices of x that have one id. Ids out of range are dropped, and an empty segment holds the "
        "identity.");
  }
  api.method("dynamic_slice", dynamic_slice, "x", "starts"_a, "sizes"_a,
             "The block of `sizes` from `starts`, a Var that is clamped so that the block fits. It does not sync.");
  api.method("dynamic_update_slice", dynamic_update_slice, "x", "update"_a, "starts"_a,
             "x with `update` where `dynamic_slice` would read.");
}

void bind_expressions(Api& api) {
  api.method("candidate", candidate, "x", "fail_cond"_a, "dtype"_a = "int32",
             "The places i for which `fail_cond`, a C expression over @x(i, ...) and @x(j, ...), holds with no earlier "
             "chosen place j. It syncs.");
  api.method(
      "reindex",
      [](const Var& x, const Shape& shape, const Strings& indexes, Scalar overflow_value, const Strings& conditions,
         const std::vector<Var>& extras) { return reindex(x, shape, indexes, overflow_value, conditions, extras); },
      "x", "shape"_a, "indexes"_a, "overflow_value"_a = 0, "overflow_conditions"_a = nb::tuple(),
      "extras"_a = nb::tuple(),
      "result[i0, i1, ...] = x[indexes...], with a C expression for each axis of x. Where that is out of range or a "
      "condition holds, the element is `overflow_value`. `@eN(...)` reads `extras[N]`.");
  for (const char* name : {"reindex", "reindex_var"}) {
    api.method(
        name,
        [](const Var& x, const std::vector<Var>& indexes, Scalar overflow_value, const Strings& conditions) {
          return reindex_var(x, indexes, overflow_value, conditions);
        },
        "x", "indexes"_a, "overflow_value"_a = 0, "overflow_conditions"_a = nb::tuple(),
        "Gathers by an index Var for each axis of x. An index out of range gives `overflow_value`.");
  }
  api.method(
      "reindex_reduce",
      [](const Var& y, std::string_view op, const Shape& shape, const Strings& indexes, const Strings& conditions,
         const std::vector<Var>& extras) { return reindex_reduce(y, op, shape, indexes, conditions, extras); },
      "y", "op"_a, "shape"_a, "indexes"_a, "overflow_conditions"_a = nb::tuple(), "extras"_a = nb::tuple(),
      "Combines y[i0, i1, ...] into result[indexes...] by `op`, with a C expression for each axis of the result. An "
      "element that is out of range, or for which a condition holds, is dropped.");
}

}  // namespace

void bind_subscripts(Api& api) {
  api.var.def("__getitem__", get_from, nb::arg().none())
      .def("__setitem__", set_in, nb::arg().none(), nb::arg())
      .def("__iter__", [](nb::handle self) -> nb::typed<nb::iterator, Var> {
        const nb::dict builtins = nb::builtins();
        return nb::iter(builtins["map"](self.attr("__getitem__"), builtins["range"](nb::len(self))));
      });
  api.method("getitem", get, "x", "slices"_a.none(), "`x[slices]`.");
  api.method(
      "setitem", set, "x", "slices"_a.none(), "y"_a, "op"_a = "void",
      "A new Var like x after `x[slices] = y`. With a binary `op` such as \"add\", y is combined with x instead.");

  bind_gathers(api);
  bind_expressions(api);
}

}  // namespace jute::python
