#include "bindings/ndarray/array_type.h"

#include <structmember.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/glue/casters.h"
#include "bindings/glue/errors.h"
#include "bindings/ndarray/numpy_calls.h"
#include "bindings/ndarray/subscripts.h"

namespace jute::numpy {
namespace {

using python::guarded;

PyObject* power(PyObject* base, PyObject* exponent) { return PyNumber_Power(base, exponent, Py_None); }
PyObject* in_place_power(PyObject* base, PyObject* exponent) { return PyNumber_InPlacePower(base, exponent, Py_None); }

template <int kComparison>
PyObject* compare(PyObject* left, PyObject* right) {
  return PyObject_RichCompare(left, right, kComparison);
}

struct BinaryOperator {
  std::string_view ufunc;
  /// These do the work on NumPy's own arrays and scalars.
  binaryfunc eager, eager_in_place = nullptr;
  int slot = 0, in_place_slot = 0;
};

/// The comparisons come first, in the order of Python's numbers for them.
constexpr BinaryOperator kBinary[] = {
    {"less", compare<Py_LT>},
    {"less_equal", compare<Py_LE>},
    {"equal", compare<Py_EQ>},
    {"not_equal", compare<Py_NE>},
    {"greater", compare<Py_GT>},
    {"greater_equal", compare<Py_GE>},
    {"power", power, in_place_power},
    {"add", PyNumber_Add, PyNumber_InPlaceAdd, Py_nb_add, Py_nb_inplace_add},
    {"subtract", PyNumber_Subtract, PyNumber_InPlaceSubtract, Py_nb_subtract, Py_nb_inplace_subtract},
    {"multiply", PyNumber_Multiply, PyNumber_InPlaceMultiply, Py_nb_multiply, Py_nb_inplace_multiply},
    {"divide", PyNumber_TrueDivide, PyNumber_InPlaceTrueDivide, Py_nb_true_divide, Py_nb_inplace_true_divide},
    {"floor_divide", PyNumber_FloorDivide, PyNumber_InPlaceFloorDivide, Py_nb_floor_divide, Py_nb_inplace_floor_divide},
    {"remainder", PyNumber_Remainder, PyNumber_InPlaceRemainder, Py_nb_remainder, Py_nb_inplace_remainder},
    {"bitwise_and", PyNumber_And, PyNumber_InPlaceAnd, Py_nb_and, Py_nb_inplace_and},
    {"bitwise_or", PyNumber_Or, PyNumber_InPlaceOr, Py_nb_or, Py_nb_inplace_or},
    {"bitwise_xor", PyNumber_Xor, PyNumber_InPlaceXor, Py_nb_xor, Py_nb_inplace_xor},
    {"left_shift", PyNumber_Lshift, PyNumber_InPlaceLshift, Py_nb_lshift, Py_nb_inplace_lshift},
    {"right_shift", PyNumber_Rshift, PyNumber_InPlaceRshift, Py_nb_rshift, Py_nb_inplace_rshift},
};
constexpr std::size_t kPower = 6, kMultiply = 9;
static_assert(kBinary[kPower].ufunc == "power" && kBinary[kMultiply].ufunc == "multiply");

struct UnaryOperator {
  std::string_view ufunc;
  unaryfunc eager;
  int slot;
};

constexpr UnaryOperator kUnary[] = {{"negative", PyNumber_Negative, Py_nb_negative},
                                    {"positive", PyNumber_Positive, Py_nb_positive},
                                    {"absolute", PyNumber_Absolute, Py_nb_absolute},
                                    {"invert", PyNumber_Invert, Py_nb_invert}};

/// By the rows above.
std::array<Elementwise*, std::size(kBinary)> binary_functions;
std::array<Elementwise*, std::size(kUnary)> unary_functions;

nb::object fall_back(const Elementwise& function, const nb::tuple& operands) {
  static const nb::handle in_numpy = python::imported("jute.numpy._dispatch", "fall_back");
  return in_numpy(function.ufunc(), operands, nb::dict());
}

/// Whether `count * items` repeats a list or a tuple, as it does with NumPy's scalars.
bool repeats(PyObject* count, PyObject* items) {
  const Array* array = maybe_masked_array_of(count);
  return array != nullptr && array->is_scalar && (PyList_Check(items) || PyTuple_Check(items));
}

PyObject* binary(std::size_t row, PyObject* left, PyObject* right) {
  if (row == kMultiply && (repeats(left, right) || repeats(right, left))) Py_RETURN_NOTIMPLEMENTED;
  const bool compares_with_none = (row == Py_EQ || row == Py_NE) && right == Py_None;
  if (!compares_with_none && (!is_operand(left) || !is_operand(right))) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] {
    const std::array operands{left, right};
    if (applies_eagerly(operands)) {
      return adopt(checked(kBinary[row].eager(eager_operand(left).ptr(), eager_operand(right).ptr())), true);
    }
    nb::object result = binary_functions[row]->record(operands);
    return result.is_valid() ? result
                             : fall_back(*binary_functions[row], nb::make_tuple(nb::handle(left), nb::handle(right)));
  });
}

PyObject* in_place(std::size_t row, PyObject* self, PyObject* other) {
  Array* array = maybe_masked_array_of(self);
  if (array == nullptr || array->is_scalar || !is_operand(other)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] {
    const nb::handle target = self, operand = other;
    if (runs_eagerly(std::array{self, other})) {
      const nb::object given = eager_operand(operand);
      array->own_buffer().make_eager();
      checked(kBinary[row].eager_in_place(array->shared().ptr(), given.ptr()));
    } else if (must_write_in_memory(*array)) {
      call_numpy(binary_functions[row]->ufunc(), nb::make_tuple(target, operand, target), nb::dict(), Calling::on_loan);
    } else if (!binary_functions[row]->record_in_place(target, operand)) {
      fall_back(*binary_functions[row], nb::make_tuple(target, operand, target));
    }
    return nb::borrow(target);
  });
}

template <std::size_t kRow>
PyObject* binary_slot(PyObject* left, PyObject* right) {
  return binary(kRow, left, right);
}

template <std::size_t kRow>
PyObject* in_place_slot(PyObject* self, PyObject* other) {
  return in_place(kRow, self, other);
}

template <binaryfunc kSlot>
PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return kSlot(base, exponent);
}

PyObject* compare_slot(PyObject* self, PyObject* other, int comparison) { return binary(comparison, self, other); }

/// `__array_ufunc__(ufunc, method, *inputs, **options)`. NumPy's scalars call it for their operators, as in
/// `alpha * x[i]`, so that case takes the operator's own short way.
PyObject* array_ufunc_method(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* names) {
  if (count == 4 && names == nullptr && arguments[3] == self && dtype_of_scalar(arguments[2]) &&
      PyUnicode_Check(arguments[1]) && PyUnicode_CompareWithASCIIString(arguments[1], "__call__") == 0) {
    const auto is_called = [&](const Elementwise* function) { return function->ufunc().is(arguments[0]); };
    const auto row =
        static_cast<std::size_t>(std::ranges::find_if(binary_functions, is_called) - binary_functions.begin());
    if (row < binary_functions.size()) return binary(row, arguments[2], self);
  }
  return guarded(
      [&] { return checked(PyObject_Vectorcall(nb::getattr(self, "_apply_ufunc").ptr(), arguments, count, names)); });
}

PyObject* matmul_slot(PyObject* left, PyObject* right) {
  if (!is_operand(left) || !is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] {
    if (runs_eagerly(std::array{left, right}, kSmallProductSize)) {
      return adopt(checked(PyNumber_MatrixMultiply(eager_operand(left).ptr(), eager_operand(right).ptr())), true);
    }
    static const nb::handle matmul = python::imported("jute.numpy", "matmul");
    return matmul(nb::handle(left), nb::handle(right));
  });
}

template <std::size_t kRow>
PyObject* unary_slot(PyObject* self) {
  return guarded([&] {
    if (!runs_eagerly({&self, 1})) return unary_functions[kRow]->record({&self, 1});
    return adopt(checked(kUnary[kRow].eager(eager_operand(self).ptr())), true);
  });
}

/// Converts as NumPy would convert the computed elements, with its errors.
template <unaryfunc kConvert>
PyObject* convert_slot(PyObject* self) {
  return guarded([&] { return checked(kConvert(checked_array(self).computed().ptr())); });
}

/// Runs a slot's body that returns a number, of which -1 means an error.
template <class Body>
auto guarded_number(Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    python::raise_in_python();
    return -1;
  }
}

int bool_slot(PyObject* self) {
  return guarded_number([&] { return PyObject_IsTrue(checked_array(self).computed().ptr()); });
}

Py_hash_t hash_slot(PyObject* self) {
  return guarded_number([&] {
    Array& array = checked_array(self);
    return array.is_scalar ? PyObject_Hash(array.computed().ptr()) : PyObject_HashNotImplemented(self);
  });
}

Py_ssize_t length_slot(PyObject* self) {
  return guarded_number([&]() -> Py_ssize_t {
    const Array& array = checked_array(self);
    if (array.rank() == 0) throw TypeError("len() of unsized object");
    return array.view.shape[0];
  });
}

PyObject* get_slot(PyObject* self, PyObject* key) {
  return guarded([&] { return get_item(self, key); });
}

int set_slot(PyObject* self, PyObject* key, PyObject* value) {
  return guarded_number([&] {
    if (value == nullptr) throw ValueError("cannot delete array elements");
    set_item(self, key, value);
    return 0;
  });
}

PyObject* new_slot(PyTypeObject* /*type*/, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    return checked(PyObject_Call(python::imported("jute.numpy._creation", "new_array").ptr(), arguments, keywords));
  });
}

void deallocate_slot(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  auto* const object = reinterpret_cast<ArrayObject*>(self);
  if (object->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  object->array.~Array();
  type->tp_free(self);
  Py_DECREF(type);
}

PyType_Slot slot(int id, auto* function) { return {id, reinterpret_cast<void*>(function)}; }

template <std::size_t... kRows>
void add_arithmetic(std::vector<PyType_Slot>& slots, std::index_sequence<kRows...> /*rows*/) {
  constexpr std::size_t kFirst = kPower + 1;
  slots.insert(slots.end(), {slot(kBinary[kFirst + kRows].slot, binary_slot<kFirst + kRows>)...});
  slots.insert(slots.end(), {slot(kBinary[kFirst + kRows].in_place_slot, in_place_slot<kFirst + kRows>)...});
}

}  // namespace

nb::object make_array_type() {
  static PyMethodDef methods[] = {
      {"__array_ufunc__", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(array_ufunc_method)),
       METH_FASTCALL | METH_KEYWORDS, nullptr},
      {}};
  static PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr}, {}};
  std::vector<PyType_Slot> slots{slot(Py_tp_new, new_slot),
                                 slot(Py_tp_methods, +methods),
                                 slot(Py_tp_members, +members),
                                 slot(Py_tp_dealloc, deallocate_slot),
                                 slot(Py_nb_matrix_multiply, matmul_slot),
                                 slot(Py_tp_richcompare, compare_slot),
                                 slot(Py_tp_hash, hash_slot),
                                 slot(Py_mp_length, length_slot),
                                 slot(Py_mp_subscript, get_slot),
                                 slot(Py_mp_ass_subscript, set_slot),
                                 slot(Py_nb_bool, bool_slot),
                                 slot(Py_nb_int, convert_slot<PyNumber_Long>),
                                 slot(Py_nb_float, convert_slot<PyNumber_Float>),
                                 slot(Py_nb_index, convert_slot<PyNumber_Index>),
                                 slot(Py_nb_power, power_slot<binary_slot<kPower>>),
                                 slot(Py_nb_inplace_power, power_slot<in_place_slot<kPower>>),
                                 slot(kUnary[0].slot, unary_slot<0>),
                                 slot(kUnary[1].slot, unary_slot<1>),
                                 slot(kUnary[2].slot, unary_slot<2>),
                                 slot(kUnary[3].slot, unary_slot<3>)};
  add_arithmetic(slots, std::make_index_sequence<std::size(kBinary) - kPower - 1>());
  slots.push_back({0, nullptr});
  PyType_Spec spec{"jute.numpy.ndarray", sizeof(ArrayObject), 0, Py_TPFLAGS_DEFAULT, slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  array_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
  return type;
}

void offer_as_operator(Elementwise& function) {
  const nb::str name(function.ufunc().attr("__name__"));
  for (std::size_t row = 0; row < std::size(kBinary); ++row) {
    if (kBinary[row].ufunc == name.c_str()) binary_functions[row] = &function;
  }
  for (std::size_t row = 0; row < std::size(kUnary); ++row) {
    if (kUnary[row].ufunc == name.c_str()) unary_functions[row] = &function;
  }
}

}  // namespace jute::numpy
