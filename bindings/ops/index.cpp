/// `x[...]`, and the operators of ops/index/ that index by a Var or by an expression.
#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "ops/base/checks.h"
#include "ops/index/gather.h"
#include "ops/index/reindex.h"
#include "ops/index/subscript.h"

namespace jute::python {
namespace {

using Strings = std::vector<std::string>;

/// Returns the value of an integer subscript. A bool is not one, nor is a Var of one element, which is an index array.
std::optional<std::int64_t> integer_key(nb::handle key) {
  if (PyTuple_Check(key.ptr()) || PySlice_Check(key.ptr())) return std::nullopt;  // Spares `number_of`.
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
  if (const Handle* handle = handle_of(key)) return Var(handle->var());
  if (const auto integer = integer_key(key)) return *integer;
  if (is_data(key) && !number_of(key)) return Var(to_var(op, key));
  throw TypeError(fmt::format("{}: a subscript must be an integer, a slice, None, ... or an array, but one is {}", op,
                              nb::repr(key).c_str()));
}

std::vector<Subscript> subscripts_of(std::string_view op, nb::handle key) {
  std::vector<Subscript> subscripts;
  subscripts.reserve(1 + (PyTuple_Check(key.ptr()) ? PyTuple_GET_SIZE(key.ptr()) : 1));  // `get_from` may add one.
  if (PyTuple_Check(key.ptr())) {
    for (const nb::handle item : nb::borrow<nb::tuple>(key)) subscripts.push_back(subscript_of(op, item));
  } else {
    subscripts.push_back(subscript_of(op, key));
  }
  return subscripts;
}

Var get(const Var& x, nb::handle key) { return getitem(x, subscripts_of("getitem", key)); }

/// Converts the right side of an assignment. A list or an array goes straight to `dtype`, so that it loses nothing by
/// narrowing.
Operand value_for(Dtype dtype, nb::handle value, TaggedVar& storage) {
  if (handle_of(value) != nullptr || number_of(value)) return to_operand(value, storage);
  return storage = to_var("setitem", value, dtype);
}

Var set(const Var& x, nb::handle key, nb::handle value, std::string_view op) {
  TaggedVar storage;
  return setitem(x, subscripts_of("setitem", key), value_for(x.dtype(), value, storage), op);
}

nb::typed<nb::object, Var> get_from(Handle& self, nb::handle key) {
  std::vector<Subscript> subscripts = subscripts_of("getitem", key);
  const GraphLock lock;
  Var chosen = getitem(self.var(), subscripts);
  if (!chosen.has_axes()) subscripts.emplace_back(NewAxis{});  // The view has the shape [1].
  nb::object result = wrap(std::move(chosen));
  if (is_basic(subscripts)) handle_of(result)->make_view_of(self, std::move(subscripts));
  return result;
}

void set_in(Handle& self, nb::handle key, nb::handle value) {
  TaggedVar storage;
  self.set_items(subscripts_of("setitem", key), value_for(self.var().dtype(), value, storage));
}

void bind_gathers(Api& api) {
  api.method("gather", gather, "x", "dim"_a, "index"_a,
             "Picks along the axis `dim` of `index`, whose shape the result has. An index of fewer axes than x picks "
             "whole rows or blocks."
             R"(

>>> jt.gather([[1, 2], [3, 4]], 1, [[1], [0]])
jt.Var([[2]
 [3]], dtype=int32)
>>> jt.gather([[1, 2], [3, 4]], 0, [1])
jt.Var([[3 4]], dtype=int32))");
  api.modifier("scatter", scatter, "x", "dim"_a, "index"_a, "src"_a, "reduce"_a = "void",
               R"(Writes `src` where `gather` would read. `reduce` may be add, multiply, maximum or minimum.

>>> jt.scatter([0, 0, 0], 0, [2, 0], [5, 7])
jt.Var([7 0 5], dtype=int32))");
  api.modifier(
      "scatter_add",
      [](const Var& x, int dim, const Var& index, const Operand& source) {
        return scatter(x, dim, index, source, "add");
      },
      "x", "dim"_a, "index"_a, "src"_a, R"(`scatter` that adds.

>>> jt.scatter_add([1, 1, 1], 0, [2, 2], [5, 7])
jt.Var([ 1  1 13], dtype=int32))");
  api.modifier(
      "scatter_reduce",
      [](const Var& x, int dim, const Var& index, const Var& source, std::string_view reduce, Flag include_self) {
        return scatter_reduce(x, dim, index, source, reduce, include_self);
      },
      "x", "dim"_a, "index"_a, "src"_a, "reduce"_a, "include_self"_a = true,
      "`scatter` by sum, prod, mean, amax or amin. Without `include_self`, an element of x that is written to takes no "
      "part."
      R"(

>>> jt.scatter_reduce([1.0, 1.0, 1.0], 0, [2, 2], [5.0, 7.0], "mean", include_self=False)
jt.Var([1. 1. 6.], dtype=float32))");
  api.internal("embedding", embedding, "input"_a, "weight"_a, R"(The rows of `weight` that `input` names.

>>> jt.nn.embedding([1, 1], [[1, 2], [3, 4]])
jt.Var([[3 4]
 [3 4]], dtype=int32))");
  api.method("index_select", index_select, "x", "dim"_a, "index"_a, R"(The slices along `dim` that `index` names.

>>> jt.index_select([[1, 2], [3, 4]], 0, [1])
jt.Var([[3 4]], dtype=int32))");
  api.method("index_select", index_select, "input", "dim"_a, "indices"_a,
             "The same, under the names in Jittor's code.");
  api.modifier("index_add", index_add, "x", "dim"_a, "index"_a, "tensor"_a,
               R"(Adds the slices of `tensor` to those along `dim` that `index` names. Repeats add up.

>>> jt.index_add([0, 0, 0], 0, [2, 0], [5, 7])
jt.Var([7 0 5], dtype=int32))");

  // Despite its name, Jittor's index_fill_ leaves x alone.
  const NamedExample fills[] = {
      {"index_fill", R"(>>> jt.index_fill([1, 2, 3], 0, [2, 0], 9)
jt.Var([9 2 9], dtype=int32))"},
      {"index_fill_", R"(>>> jt.index_fill_([1, 2, 3], 0, [2, 0], 9)
jt.Var([9 2 9], dtype=int32))"},
  };
  for (const auto& [name, example] : fills) {
    api.method(name, index_fill, "x", "dim"_a, "indexs"_a, "val"_a,
               docstring("A new Var with `val` in the slices along `dim` that `indexs` names.", example));
  }
  api.method(
      "take",
      [](const Var& x, const Var& indices, std::optional<int> dim, std::string_view mode, Scalar fill) {
        if (mode != "raise" && mode != "fill") refuse("take", "mode is '{}'; expected raise or fill", mode);
        return take(x, indices, dim, mode == "fill" ? std::optional(fill) : std::nullopt);
      },
      "x", "indices"_a, "dim"_a = nb::none(), "mode"_a = "raise", "fill_value"_a = 0,
      "`index_select`, of the flattened x by default. In the mode \"fill\", an index outside [0, size) gives "
      "`fill_value`."
      R"(

>>> jt.take([1, 2, 3], [2, 7], mode="fill")
jt.Var([3 0], dtype=int32))");
  api.method("masked_select", masked_select, "x", "mask"_a,
             R"(The elements where `mask` is true, as a vector. The two broadcast. It syncs.

>>> jt.masked_select([1, 2, 3], [True, False, True])
jt.Var([1 3], dtype=int32))");
  api.method("gather_nd", gather_nd, "x", "indices"_a,
             R"(The slices of x at the coordinates that lie along the last axis of `indices`.

>>> jt.gather_nd([[1, 2], [3, 4]], [[1, 0], [0, 1]])
jt.Var([3 2], dtype=int32))");
  api.modifier(
      "scatter_nd", scatter_nd, "x", "indices"_a, "updates"_a, "reduce"_a = "void",
      "Writes `updates` where `gather_nd` would read. `reduce` may be add, subtract, multiply, maximum or minimum."
      R"(

>>> jt.scatter_nd([[1, 2], [3, 4]], [[1, 0]], [10], "add")
jt.Var([[ 1  2]
 [13  4]], dtype=int32))");
  const FamilyMember<decltype(segment_sum)> segments[] = {
      {"segment_sum", segment_sum, R"(>>> jt.segment_sum([1, 2, 3], [1, 0, 1], 2)
jt.Var([2 4], dtype=int32))"},
      {"segment_max", segment_max, R"(>>> jt.segment_max([1, 2, 3], [1, 0, 1], 2)
jt.Var([2 3], dtype=int32))"},
      {"segment_min", segment_min, R"(>>> jt.segment_min([1, 2, 3], [1, 0, 1], 2)
jt.Var([2 1], dtype=int32))"},
  };
  for (const auto& [name, op, example] : segments) {
    api.method(name, op, "x", "segment_ids"_a, "num_segments"_a,
               docstring("Combines the slices of x that have one id. Ids out of range are dropped, and an empty "
                         "segment holds the identity.",
                         example));
  }
  api.method("dynamic_slice", dynamic_slice, "x", "starts"_a, "sizes"_a,
             R"(The block of `sizes` from `starts`, a Var that is clamped so that the block fits. It does not sync.

>>> jt.dynamic_slice([1, 2, 3, 4], [9], [2])
jt.Var([3 4], dtype=int32))");
  api.method("dynamic_update_slice", dynamic_update_slice, "x", "update"_a, "starts"_a,
             R"(x with `update` where `dynamic_slice` would read.

>>> jt.dynamic_update_slice([1, 2, 3, 4], [0, 0], [1])
jt.Var([1 0 0 4], dtype=int32))");
}

void bind_expressions(Api& api) {
  api.method("candidate", candidate, "x", "fail_cond"_a, "dtype"_a = "int32",
             "The indices i for which `fail_cond`, a C expression over @x(i, ...) and @x(j, ...), holds with no "
             "earlier chosen index j. It syncs."
             R"(

>>> jt.candidate([0, 1, 2, 3, 4], "@x(i) - @x(j) < 2")
jt.Var([0 2 4], dtype=int32))");
  api.method(
      "reindex",
      [](const Var& x, const Shape& shape, const Strings& indexes, Scalar overflow_value, const Strings& conditions,
         const std::vector<Var>& extras) {
        return reindex(x, jittor::with_an_axis(shape), indexes, overflow_value, conditions, extras);
      },
      "x", "shape"_a, "indexes"_a, "overflow_value"_a = 0, "overflow_conditions"_a = nb::tuple(),
      "extras"_a = nb::tuple(),
      "result[i0, i1, ...] = x[indexes...], with a C expression for each axis of x. Where that is out of range or a "
      "condition holds, the element is `overflow_value`. `@eN(...)` reads `extras[N]`."
      R"(

>>> jt.reindex([1, 2, 3], [4], ["i0 - 1"], -1)
jt.Var([-1  1  2  3], dtype=int32))");
  const NamedExample by_vars[] = {
      {"reindex", ""},
      {"reindex_var", R"(>>> jt.reindex_var([1, 2, 3], [[2, 5]], -1)
jt.Var([ 3 -1], dtype=int32))"},
  };
  for (const auto& [name, example] : by_vars) {
    api.method(
        name,
        [](const Var& x, const std::vector<Var>& indexes, Scalar overflow_value, const Strings& conditions) {
          return reindex_var(x, indexes, overflow_value, conditions);
        },
        "x", "indexes"_a, "overflow_value"_a = 0, "overflow_conditions"_a = nb::tuple(),
        docstring("Gathers by an index Var for each axis of x. An index out of range gives `overflow_value`.",
                  example));
  }
  api.method(
      "reindex_reduce",
      [](const Var& y, std::string_view op, const Shape& shape, const Strings& indexes, const Strings& conditions,
         const std::vector<Var>& extras) {
        return reindex_reduce(y, op, jittor::with_an_axis(shape), indexes, conditions, extras);
      },
      "y", "op"_a, "shape"_a, "indexes"_a, "overflow_conditions"_a = nb::tuple(), "extras"_a = nb::tuple(),
      "Combines y[i0, i1, ...] into result[indexes...] by `op`, with a C expression for each axis of the result. An "
      "element that is out of range, or for which a condition holds, is dropped."
      R"(

>>> jt.reindex_reduce([1, 2, 3, 4], "add", [2], ["i0 / 2"])
jt.Var([3 7], dtype=int32))");
}

}  // namespace

void bind_index(Api& api) {
  api.var.def("__getitem__", get_from, nb::arg().none())
      .def("__setitem__", set_in, nb::arg().none(), nb::arg())
      .def("__iter__", [](nb::handle self) -> nb::typed<nb::iterator, Var> {
        const nb::dict builtins = nb::builtins();
        return nb::iter(builtins["map"](self.attr("__getitem__"), builtins["range"](nb::len(self))));
      });
  api.method("getitem", get, "x", "slices"_a.none(), R"(`x[slices]`.

>>> jt.getitem([1, 2, 3], slice(1, None))
jt.Var([2 3], dtype=int32))");
  api.method(
      "setitem", set, "x", "slices"_a.none(), "y"_a, "op"_a = "void",
      R"(A new Var like x after `x[slices] = y`. With a binary `op` such as "add", y is combined with x instead.)"
      R"(

>>> jt.setitem([1, 2, 3], [0, 0], 10, "add")
jt.Var([21  2  3], dtype=int32))");

  bind_gathers(api);
  bind_expressions(api);
}

}  // namespace jute::python
