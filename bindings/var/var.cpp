/// The class Var: its arithmetic operators, its attributes, and the methods that change the handle itself.
#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "bindings/glue/errors.h"
#include "bindings/jittor_rules/elementwise.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/core/complex.h"
#include "ops/core/elementwise.h"
#include "runtime/graph/hints.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute::python {
namespace {

using Self = nb::pointer_and_handle<Handle>;
using Same = nb::typed<nb::object, Var>;
using Binary = TaggedVar (*)(const TaggedOperand&, const TaggedOperand&);
using Standard = Var (*)(const Operand&, const Operand&);
using jittor::Work;

// Arithmetic operators are bound as the type's slots, which Python calls with no lookup and no parsing of arguments.

TaggedVar apply(Binary op, nb::handle left, nb::handle right) {
  TaggedVar left_storage;
  TaggedVar right_storage;
  return detail::call(op, to_operand(left, left_storage, width_of(right)),
                      to_operand(right, right_storage, width_of(left)));
}

PyObject* binary(Binary op, PyObject* left, PyObject* right) {
  const Handle* a = handle_of(left);
  const Handle* b = handle_of(right);
  if (a != nullptr && b != nullptr) return guarded([&] { return wrap(detail::call(op, a->var(), b->var())); });
  if (!is_data(left) || !is_data(right)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] { return wrap(apply(op, left, right)); });
}

template <Binary op>
PyObject* binary_slot(PyObject* left, PyObject* right) {
  return binary(op, left, right);
}

template <Binary op>
PyObject* in_place_slot(PyObject* self, PyObject* other) {
  if (handle_of(self) == nullptr || !is_data(other)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] {
    TaggedVar storage;
    const TaggedOperand operand = to_operand(other, storage, width_of(self));
    handle_of(self)->update([&](const TaggedVar& x) { return detail::call(op, x, operand); });
    return nb::borrow(self);
  });
}

template <binaryfunc slot>
PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return slot(base, exponent);
}

template <Standard op>
TaggedVar plain(const TaggedOperand& a, const TaggedOperand& b) {
  return op(a, b);
}

template <Standard op>
TaggedVar bitwise(const TaggedOperand& a, const TaggedOperand& b) {
  return jittor::call_yielding(op, a, b);
}

template <Standard op>
TaggedVar arithmetic(const TaggedOperand& a, const TaggedOperand& b) {
  return jittor::mixed_result(Work::arithmetic, jittor::call_yielding(op, a, b), a, b);
}

TaggedVar power(const TaggedOperand& a, const TaggedOperand& b) {
  return jittor::mixed_result(Work::exponential, jittor::pow(a, b), a, b);
}

TaggedVar matrix_product(const TaggedOperand& a, const TaggedOperand& b) {
  if (a.is_number() || b.is_number()) throw TypeError("matmul: an operand is a number; use * to scale");
  return jittor::mixed_product(jittor::matmul, a.var(), b.var());
}

PyObject* compare_slot(PyObject* self, PyObject* other, int comparison) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  constexpr Binary kComparisons[] = {plain<less>,      plain<less_equal>, plain<equal>,
                                     plain<not_equal>, plain<greater>,    plain<greater_equal>};
  return binary(kComparisons[comparison], self, other);
}

/// Binds an operator of one operand, whose result is a scalar if the operand is.
template <Var (*op)(const Var&)>
TaggedVar of_one(const TaggedVar& x) {
  return detail::call([](const TaggedVar& y) { return TaggedVar(op(y), y.is_scalar); }, x);
}

PyType_Slot slot(int id, auto* function) { return {id, reinterpret_cast<void*>(function)}; }

template <Binary op>
void add_slots(std::vector<PyType_Slot>& slots, int pure, int in_place) {
  slots.push_back(slot(pure, binary_slot<op>));
  slots.push_back(slot(in_place, in_place_slot<op>));
}

std::vector<PyType_Slot> var_slots() {
  std::vector<PyType_Slot> slots{slot(Py_tp_richcompare, compare_slot), slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
                                 slot(Py_nb_power, power_slot<binary_slot<power>>),
                                 slot(Py_nb_inplace_power, power_slot<in_place_slot<power>>)};
  add_slots<arithmetic<add>>(slots, Py_nb_add, Py_nb_inplace_add);
  add_slots<arithmetic<subtract>>(slots, Py_nb_subtract, Py_nb_inplace_subtract);
  add_slots<arithmetic<multiply>>(slots, Py_nb_multiply, Py_nb_inplace_multiply);
  add_slots<arithmetic<divide>>(slots, Py_nb_true_divide, Py_nb_inplace_true_divide);
  add_slots<jittor::floor_divide>(slots, Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  add_slots<arithmetic<mod>>(slots, Py_nb_remainder, Py_nb_inplace_remainder);
  add_slots<bitwise<bitwise_and>>(slots, Py_nb_and, Py_nb_inplace_and);
  add_slots<bitwise<bitwise_or>>(slots, Py_nb_or, Py_nb_inplace_or);
  add_slots<bitwise<bitwise_xor>>(slots, Py_nb_xor, Py_nb_inplace_xor);
  add_slots<bitwise<left_shift>>(slots, Py_nb_lshift, Py_nb_inplace_lshift);
  add_slots<bitwise<right_shift>>(slots, Py_nb_rshift, Py_nb_inplace_rshift);
  add_slots<matrix_product>(slots, Py_nb_matrix_multiply, Py_nb_inplace_matrix_multiply);
  slots.push_back({0, nullptr});
  return slots;
}

/// Wraps `change` as a method that returns `self`, so that calls can be chained.
template <class... Arguments>
auto chained(void (*change)(Handle&, Arguments...)) {
  return [change](Self self, Arguments... arguments) {
    change(*self.p, arguments...);
    return nb::borrow<Same>(self.h);
  };
}

void start_grad(Handle& self) { self.var().start_grad(); }
void stop_grad(Handle& self) { self.var().stop_grad(); }

void swap_values(Handle& self, Handle& other) {
  const GraphLock lock;
  TaggedVar mine = self.var();
  TaggedVar theirs = other.var();
  // `assign` detaches each Var from the base that it was a view of, but keeps its gradient flag. The moves after it
  // exchange the flags too.
  self.assign(theirs);
  other.assign(mine);
  self.var() = std::move(theirs);
  other.var() = std::move(mine);
}

Same copy_of(Self self, const nb::object& attributes) {
  Same copy = wrap({self.p->var().detached(), self.p->var().is_scalar});
  handle_of(copy)->name = self.p->name;
  copy.attr("__dict__").attr("update")(attributes);
  return copy;
}

void bind_attributes(Api& api) {
  api.var
      .def_prop_ro(
          "shape", [](const Var& x) { return x.shape(); }, "The sizes of the axes. A scalar's shape is [1].")
      .def_prop_ro(
          "dtype", [](const Var& x) { return x.dtype(); }, "The type of the elements.")
      .def_prop_ro(
          "ndim", [](const Var& x) { return x.rank(); }, "The number of axes.")
      .def_prop_ro(
          "nbytes", [](const Var& x) { return x.numel() * size_of(x.dtype()); }, "The size of the elements.")
      .def(
          "dim", [](const Var& x) { return x.rank(); }, "The number of axes.")
      .def(
          "numel", [](const Var& x) { return x.numel(); }, "The number of elements.")
      .def("__len__", [](const Var& x) { return x.shape()[0]; })
      .def(
          "name",
          [](const Handle& self) { return self.name.is_valid() ? nb::borrow<nb::str>(self.name) : nb::str(""); },
          "The name, which a Module's walks set to the dotted path.")
      .def("name", chained(+[](Handle& self, const nb::str& name) { self.name = name; }), "s"_a, "Sets the name.");
  api.method(
      "size", [](const Var& x, std::nullptr_t /*dim*/) { return x.shape(); }, "v", "dim"_a = nb::none(), "The shape.");
  api.method(
      "size",
      [](const Var& x, int dim) {
        if (dim < -x.rank() || dim >= x.rank()) {
          throw IndexError(fmt::format("size: dim {} is out of range for shape {}", dim, to_string(x.shape())));
        }
        return x.shape()[dim < 0 ? dim + x.rank() : dim];
      },
      "v", "dim"_a, "The size of one axis.");
}

void bind_handle(Api& api) {
  api.var
      .def("assign",
           chained(+[](Handle& self, const TaggedVar& value) { self.assign({value.alias(), value.is_scalar}); }), "v"_a,
           "Repoints this Var to `v`, with its shape, dtype and history. It keeps its name, and stays stopped if it "
           "was.")
      .def("_overwrite", chained(+[](Handle& self, const Var& value) { self.overwrite(value); }), "v"_a,
           "Takes the value of `v` as a new leaf, stopped if this Var was.")
      .def("_mark_as_target", chained(+[](Handle& self) { self.var().mark_as_target(); }),
           "Keeps the history that leads to this Var, however large it grows.")
      .def_prop_rw(
          "_paused", [](const Var& x) { return x.is_paused(); },
          [](Handle& self, bool is_paused) { self.var().set_paused(is_paused); },
          "Whether `Module.eval()` alone has stopped it. Results from before still have a gradient for it afterwards.")
      .def("swap", chained(swap_values), "v"_a, "Exchanges values, histories and gradient flags with `v`.")
      .def("stop_fuse", chained(+[](Handle& self) { stop_fuse(self.var()); }),
           "Has this value stored when it is computed, so that no reader computes it again.")
      .def("is_stop_fuse", is_stop_fuse, "Whether `stop_fuse` was called on this value.")
      .def("stop_grad", chained(stop_grad), "Stops gradients here, also in graphs that were built already.")
      .def("start_grad", chained(start_grad),
           "Makes this Var a new leaf that requires a gradient, and keeps the history that leads to it at any size.")
      .def(
          "is_stop_grad", [](const Var& x) { return !x.requires_grad(); }, "The opposite of `requires_grad`.")
      .def_prop_rw(
          "requires_grad", [](const Var& x) { return x.requires_grad(); },
          [](Handle& self, Flag wanted) { wanted ? start_grad(self) : stop_grad(self); },
          "True of every float Var that was neither stopped nor made under `no_grad`.")
      .def("sync", chained(+[](Handle& self, Flag device_sync, Flag /*weak_sync*/) {
             sync(std::vector<Var>{self.var()}, device_sync);
           }),
           "device_sync"_a = false, "weak_sync"_a = true, "Computes this Var, as `jt.sync([self])` does.")
      .def("__copy__", [](Self self) { return copy_of(self, self.h.attr("__dict__")); })
      .def("__deepcopy__",
           [](Self self, const nb::dict& memo) {
             return copy_of(self, nb::module_::import_("copy").attr("deepcopy")(self.h.attr("__dict__"), memo));
           })
      .def("__reduce__",
           [](Self self) {
             const Var& x = self.p->var();
             return nb::make_tuple(self.h.type(), nb::make_tuple(to_numpy(x), name_of(x.dtype())),
                                   self.h.attr("__dict__"));
           })
      .def("__pos__", [](const TaggedVar& x) { return TaggedVar(x.alias(), x.is_scalar); })
      .def("__neg__", of_one<negative>)
      .def("__abs__", of_one<abs>)
      .def("__invert__", of_one<bitwise_not>)
      .def_prop_ro("real", of_one<real>, "The real part.")
      .def_prop_ro("imag", of_one<imag>, "The imaginary part, which is 0 unless the dtype is complex.")
      .def("conj", of_one<conj>, "The complex conjugate.")
      .def("angle", of_one<angle>, "The angle of each complex number, from -pi to pi.");

  api.method(
      "detach", [](const Var& x) { return x.detached(); }, "x",
      "The same value as a new leaf, which still requires a gradient. It copies nothing.");
  // Returning x is enough: `detail::call` aliases a result that is its own operand.
  api.method(
      "clone", [](const Var& x) { return x; }, "x",
      "The same value under a new handle, through which gradients flow. It copies nothing.");
}

}  // namespace

nb::class_<Handle> declare_var(nb::module_& module) {
  static const std::vector<PyType_Slot> slots = var_slots();
  nb::class_<Handle> var(module, "Var", nb::dynamic_attr(), nb::is_weak_referenceable(), nb::pooled(),
                         nb::type_slots(slots.data()),
                         "A lazy tensor. Operators record a graph, which runs when a value is read or synced.");
  globals().var_type = reinterpret_cast<PyTypeObject*>(var.ptr());
  return var;
}

void bind_var(Api& api) {
  api.publish("Var");
  bind_attributes(api);
  bind_handle(api);
}

}  // namespace jute::python
