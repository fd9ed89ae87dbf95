#include "bindings/glue/casters.h"

#include <fmt/core.h>

#include <algorithm>
#include <complex>
#include <utility>

#include "bindings/glue/ndarrays.h"
#include "bindings/jittor_rules/elementwise.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "runtime/data.h"
#include "runtime/graph/tape.h"

namespace jute::python {
namespace {

bool is_list_or_tuple(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

/// Runs a conversion that may call Python. Any failure only means that the argument is of another kind.
template <class Convert>
auto attempt(Convert convert) noexcept -> decltype(convert()) {
  try {
    return convert();
  } catch (...) {
    PyErr_Clear();
    return {};
  }
}

std::optional<std::int64_t> integer_of(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0) return std::nullopt;
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), PyExc_OverflowError);
  if (value != -1 || PyErr_Occurred() == nullptr) return value;
  PyErr_Clear();
  return std::nullopt;
}

std::optional<Dtype> dtype_or_alias_named(std::string_view name) {
  constexpr std::pair<std::string_view, Dtype> kShortNames[] = {{"float", Dtype::float32},
                                                                {"int", Dtype::int32},
                                                                {"uint", Dtype::uint32},
                                                                {"half", Dtype::float16},
                                                                {"double", Dtype::float64}};
  for (const auto& [short_name, dtype] : kShortNames) {
    if (name == short_name) return dtype;
  }
  return dtype_named(name);
}

/// Whether `data` comes in with 32 bits at most, unless a dtype is given.
bool narrows(nb::handle data, Width width) {
  if (width == Width::wide || width_of(data) == Width::wide) return false;
  PyObject* raw = data.ptr();
  return globals().narrow_arrays || PyFloat_Check(raw) || PyLong_Check(raw) || PyList_Check(raw) ||
         PyTuple_Check(raw) || PyRange_Check(raw);
}

}  // namespace

bool is_data(nb::handle object) noexcept {
  PyObject* raw = object.ptr();
  if (PyObject_TypeCheck(raw, globals().var_type)) return nb::inst_ready(object);
  if (PyFloat_Check(raw) || PyLong_Check(raw) || is_list_or_tuple(object)) return true;
  if (PyComplex_Check(raw)) return true;
  return Py_IS_TYPE(raw, globals().vector_type) || PyRange_Check(raw) || nb::hasattr(object.type(), "__array__");
}

Width width_of(nb::handle object, int depth) noexcept {
  if (!is_list_or_tuple(object)) {
    const Handle* handle = handle_of(object);
    return handle != nullptr && size_of(real_type(handle->var().dtype())) == 8 ? Width::wide : Width::narrow;
  }
  // A list may hold itself.
  const std::span items(PySequence_Fast_ITEMS(object.ptr()),
                        depth < kMaxRank ? PySequence_Fast_GET_SIZE(object.ptr()) : 0);
  const auto is_wide = [&](PyObject* item) {
    return !PyFloat_CheckExact(item) && !PyLong_CheckExact(item) && item != object.ptr() &&
           width_of(item, depth + 1) == Width::wide;
  };
  return std::ranges::any_of(items, is_wide) ? Width::wide : Width::narrow;
}

std::optional<Scalar> number_of(nb::handle object) noexcept {
  PyObject* raw = object.ptr();
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow == 0) return value;
    return attempt([&] { return std::optional<Scalar>(nb::cast<std::uint64_t>(object)); });
  }
  if (PyComplex_Check(raw)) return std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  if (const TracedNumber* traced = traced_number_of(object)) {
    if (!traced->is_traced()) return number_of(traced->value);
    if (PyFloat_Check(traced->value.ptr()))
      return Scalar::varying(PyFloat_AS_DOUBLE(traced->value.ptr()), traced->index);
    Tape::pin_number(traced->index);
    return number_of(traced->value);
  }
  return attempt([&]() -> std::optional<Scalar> {
    static const nb::handle numpy_scalar = imported("numpy", "generic");
    if (!nb::isinstance(object, numpy_scalar)) return std::nullopt;
    const nb::object plain = object.attr("item")();
    const bool is_number = PyFloat_Check(plain.ptr()) || PyLong_Check(plain.ptr()) || PyComplex_Check(plain.ptr());
    return is_number ? number_of(plain) : std::nullopt;
  });
}

std::optional<Scalar> scalar_of(nb::handle object) noexcept {
  const Handle* handle = handle_of(object);
  return handle == nullptr ? number_of(object) : attempt([&] { return number_of(to_item("item", handle->var())); });
}

std::optional<Dtype> dtype_of(nb::handle object) noexcept {
  return attempt([&]() -> std::optional<Dtype> {
    if (nb::isinstance<nb::str>(object)) return dtype_or_alias_named(nb::cast<std::string_view>(object));
    if (nb::isinstance<DtypeObject>(object)) return nb::inst_ptr<DtypeObject>(object)->dtype;
    // NumPy's dtypes have a name, and so have the types of Python and NumPy.
    static const nb::handle numpy_dtype = imported("numpy", "dtype");
    if (nb::isinstance(object, numpy_dtype)) return dtype_of(nb::getattr(object, "name"));
    if (!object.is_type()) return std::nullopt;
    const auto named = dtype_of(nb::getattr(object, "__name__"));
    return named ? named : dtype_of(numpy_dtype(object));
  });
}

Dtype checked_dtype(std::string_view op, nb::handle given) {
  if (const auto dtype = dtype_of(given)) return *dtype;
  throw TypeError(fmt::format(
      "{}: {} is not a dtype; expected bool, int8 to int64, uint8 to uint64, float16, bfloat16, float32, float64, "
      "complex64 or complex128",
      op, nb::repr(given).c_str()));
}

bool read_dims(nb::handle object, Dims& dims) noexcept {
  return attempt([&] {
    if (Py_IS_TYPE(object.ptr(), globals().vector_type)) {
      dims = nb::inst_ptr<NanoVector>(object)->sizes;
      return true;
    }
    if (const auto single = integer_of(object)) {
      dims.push_back(*single);
      return true;
    }
    if (!is_data(object)) return false;
    for (const nb::handle item : object) {
      const auto size = integer_of(item);
      if (!size) return false;
      dims.push_back(*size);
    }
    return true;
  });
}

Shape sizes_of(std::string_view op, nb::handle arguments) {
  const nb::handle given = PyTuple_GET_SIZE(arguments.ptr()) == 1 ? PyTuple_GET_ITEM(arguments.ptr(), 0) : arguments;
  Shape sizes;
  if (!read_dims(given, sizes)) {
    throw TypeError(
        fmt::format("{}: expected integers or one sequence of them, but got {}", op, nb::repr(given).c_str()));
  }
  return sizes;
}

TaggedVar to_var(std::string_view op, nb::handle data, std::optional<Dtype> dtype, Width width) {
  if (const Handle* handle = handle_of(data)) {
    const TaggedVar& given = handle->var();
    return {jute::cast(given, dtype.value_or(given.dtype())).alias(), given.is_scalar};
  }

  if (const Var foreign = globals().foreign_var != nullptr ? globals().foreign_var(data) : Var(); foreign.defined()) {
    const Var value = jute::cast(foreign, dtype.value_or(foreign.dtype()));
    return jittor::scalar_if_reduced(value.requires_grad() ? value.alias() : value.detached());
  }

  if (const TracedNumber* traced = traced_number_of(data)) {
    const TaggedVar like = to_var(op, traced->value, dtype, width);
    return jittor::scalar_if_single(full({1}, number_of(data).value_or(0), like.dtype()).detached());
  }

  // NumPy has no bfloat16.
  const bool via_float32 = dtype == Dtype::bfloat16;
  const auto array =
      nb::cast<Dense>(dense_array(op, data, via_float32 ? Dtype::float32 : dtype, !dtype && narrows(data, width)));
  Var var = copy_in(array, dtype_in(op, array));
  if (via_float32) var = cast(var, Dtype::bfloat16).detached();
  if (!dtype && width == Width::narrow && var.numel() > 1) var = jittor::mixed_leaf(std::move(var));
  return jittor::scalar_if_single(std::move(var));
}

nb::object to_numpy(const Var& var) {
  static const nb::handle empty = imported("numpy", "empty");
  // Another thread may repoint the handle while this one waits.
  const Var held = var;  // NOLINT(performance-unnecessary-copy-initialization)
  const bool widens = held.dtype() == Dtype::bfloat16;
  nb::object result = empty(nb::tuple(nb::cast(held.shape())), name_of(widens ? Dtype::float32 : held.dtype()));
  Py_buffer buffer;
  if (PyObject_GetBuffer(result.ptr(), &buffer, PyBUF_WRITABLE) != 0) throw nb::python_error();
  void* target = buffer.buf;
  PyBuffer_Release(&buffer);
  if (widens) {
    const auto memory = read(held);
    const auto* halves = static_cast<const std::uint16_t*>(memory.get());
    std::transform(halves, halves + held.numel(), static_cast<std::uint32_t*>(target),
                   [](std::uint32_t half) { return half << 16; });
  } else {
    read_into(held, target);
  }
  return result;
}

nb::object to_item(std::string_view op, const Var& var) {
  if (var.numel() != 1) {
    throw ValueError(fmt::format("{}: expected one element, but the shape is {}", op, to_string(var.shape())));
  }
  return to_numpy(var).attr("item")();
}

std::vector<Var> held_vars(std::string_view op, const nb::iterable& items) {
  std::vector<Var> vars;
  for (const nb::handle item : items) {
    const Handle* handle = handle_of(item);
    if (handle == nullptr) {
      throw TypeError(fmt::format("{}: expected Vars, but one is {}", op, nb::inst_name(item).c_str()));
    }
    vars.push_back(handle->var());
  }
  return vars;
}

}  // namespace jute::python

namespace nanobind::detail {

using VarsCaster = type_caster<std::vector<jute::Var>>;

bool VarsCaster::from_python(handle object, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
  see(object, cleanup);
  if (!jute::python::is_list_or_tuple(object)) {
    return jute::python::attempt([&] {
      static const handle deque = jute::python::imported("collections", "deque");
      return isinstance(object, deque) && std::all_of(object.begin(), object.end(), jute::python::is_data);
    });
  }
  PyObject** items = PySequence_Fast_ITEMS(object.ptr());
  return std::all_of(items, items + PySequence_Fast_GET_SIZE(object.ptr()), jute::python::is_data);
}

VarsCaster::operator const Value&() {
  for (const handle item : source) value.push_back(jute::python::operand_var("array", item, width()));
  return value;
}

handle VarsCaster::from_cpp(const Value& vars, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
  try {
    list result;
    for (const jute::Var& var : vars) result.append(jute::python::wrap(var.defined() ? var.alias() : jute::Var()));
    return result.release();
  } catch (...) {
    return PyErr_NoMemory();
  }
}

}  // namespace nanobind::detail
