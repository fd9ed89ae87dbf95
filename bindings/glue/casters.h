/// Converts Python's values to operators' arguments, and operators' results to Python's values.
///
/// nanobind lets no exception out of `from_python`. So a list or an array is only recognised there, and becomes a Var
/// when the argument is passed, where an OverflowError can still reach the user.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string_view>
#include <vector>

#include "bindings/glue/handle.h"

namespace jute::python {

/// A bool argument that also accepts a number or None, as Jittor's programs pass.
struct Flag {
  bool set = false;
  // NOLINTBEGIN(google-explicit-constructor)
  operator bool() const { return set; }
  operator KeepDims() const { return set ? KeepDims::yes : KeepDims::no; }
  // NOLINTEND(google-explicit-constructor)
};

/// A Dtype argument, or an optional one, that is still the Python object which the user passed.
template <class Parameter>
struct Unchecked {
  nb::handle given;
};

/// Whether `object` is a Var, a number, a list, a tuple or an array.
bool is_data(nb::handle object) noexcept;
/// Returns the value of a Python or NumPy number that fits in 64 bits.
std::optional<Scalar> number_of(nb::handle object) noexcept;
/// Like `number_of`, but also reads a one-element Var, which syncs.
std::optional<Scalar> scalar_of(nb::handle object) noexcept;
/// Returns the dtype that `object` names: a str, a DType, a NumPy dtype, or a type such as `float`.
std::optional<Dtype> dtype_of(nb::handle object) noexcept;
/// Like `dtype_of`, but throws a TypeError that names `op`.
Dtype checked_dtype(std::string_view op, nb::handle given);
/// Reads an integer, or a sequence of them, into the empty `dims`. Returns false for anything else.
bool read_dims(nb::handle object, Dims& dims) noexcept;
/// Returns the integers of `f(2, 3)` or `f((2, 3))`, given the tuple of f's arguments.
Shape sizes_of(std::string_view op, nb::handle arguments);

using HeldVars = nb::typed<nb::iterable, Handle>;
/// Returns the Vars in `items`. Other data is refused: a Var made from it here could have no gradient and no pending
/// kernel.
std::vector<Var> held_vars(std::string_view op, const nb::iterable& items);

/// Whether lists and arrays narrow to 32 bits on their way in. Beside a 64-bit Var they do not: the result would have
/// 64 bits, and only half of them right.
enum class Width : bool { narrow, wide };

/// Returns `wide` if `object` is a 64-bit Var, or is nested lists and tuples that hold one.
Width width_of(nb::handle object, int depth = 0) noexcept;

/// Does what `jt.array` does. Errors name `op`.
TaggedVar to_var(std::string_view op, nb::handle data, std::optional<Dtype> dtype = {}, Width width = Width::narrow);
/// Returns a Var as it is, and converts anything else with `to_var`.
inline TaggedVar operand_var(std::string_view op, nb::handle data, Width width) {
  const Handle* handle = handle_of(data);
  return handle != nullptr ? handle->var() : to_var(op, data, {}, width);
}
/// Computes `var` and copies it into a new ndarray. bfloat16 gives float32.
nb::object to_numpy(const Var& var);
/// Computes `var`, which must have one element, and returns that as a Python number.
nb::object to_item(std::string_view op, const Var& var);

/// Converts `data` to an operand. `storage` receives the Var that a list or an array becomes.
inline TaggedOperand to_operand(nb::handle data, TaggedVar& storage, Width width = Width::narrow) {
  if (const Handle* handle = handle_of(data)) return handle->var();
  if (const auto number = number_of(data)) return *number;
  return storage = to_var("array", data, {}, width);
}

/// `wrap` for a caster, which must not throw. A failure sets MemoryError.
inline nb::handle wrap_or_fail(TaggedVar&& var) noexcept {
  try {
    return wrap(std::move(var)).release();
  } catch (...) {
    return PyErr_NoMemory();
  }
}

/// The base of the casters that convert only when the argument is passed. By then every argument of the call has been
/// seen, so each caster knows whether another argument is a 64-bit Var. nanobind's cleanup list is the only state that
/// a call's casters share, so a 64-bit Var is noted there, as an entry of `wide_mark`.
template <class Result>
struct LateCaster {
  template <class>
  using Cast = Result;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  void see(nb::handle object, nb::detail::cleanup_list* cleanup) noexcept {
    source = object;
    call = cleanup;
    if (call != nullptr && width_of(object) == Width::wide) call->append(wide_mark().inc_ref().ptr());
  }

  Width width() const {
    for (std::size_t entry = 1; call != nullptr && entry < call->size(); ++entry) {
      if (wide_mark().is((*call)[entry])) return Width::wide;
    }
    return Width::narrow;
  }

  nb::handle source;
  nb::detail::cleanup_list* call = nullptr;

 private:
  static nb::handle wide_mark() { return globals().dtypes[Dtype::float64]; }
};

/// The Var that an operator changes in place.
struct Updated {
  Handle* handle;
  nb::handle object;
};

}  // namespace jute::python

namespace nanobind::detail {

/// A Var or a TaggedVar. None, where an argument accepts it, becomes an undefined Var.
template <std::derived_from<jute::Var> Tensor>
struct type_caster<Tensor> : jute::python::LateCaster<const Tensor&> {
  using Value = Tensor;
  static constexpr auto Name = io_name("jute._typing.Data", "Var");

  bool from_python(handle object, uint32_t flags, cleanup_list* cleanup) noexcept {
    this->see(object, cleanup);
    given = jute::python::handle_of(object);
    if (given != nullptr) return true;
    return object.is_none() ? (flags & cast_flags::accepts_none) != 0 : jute::python::is_data(object);
  }
  explicit operator const Tensor&() {
    if (given != nullptr) return given->var();
    if (!this->source.is_none()) storage = jute::python::to_var("array", this->source, {}, this->width());
    return storage;
  }
  static handle from_cpp(Tensor var, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return jute::python::wrap_or_fail(std::move(var));
  }

  const jute::python::Handle* given = nullptr;
  jute::python::TaggedVar storage;
};

template <>
struct type_caster<jute::python::Updated> : jute::python::LateCaster<jute::python::Updated> {
  using Value = jute::python::Updated;
  static constexpr auto Name = const_name<jute::python::Handle>();

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    see(object, cleanup);
    return jute::python::handle_of(object) != nullptr;
  }
  explicit operator Value() const { return {jute::python::handle_of(source), source}; }
};

/// An Operand or a TaggedOperand.
template <std::derived_from<jute::Operand> Operand>
struct type_caster<Operand> : jute::python::LateCaster<Operand> {
  using Value = Operand;
  static constexpr auto Name = const_name("jute._typing.Data");

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    this->see(object, cleanup);
    return jute::python::is_data(object);
  }
  explicit operator Operand() { return jute::python::to_operand(this->source, storage, this->width()); }

  jute::python::TaggedVar storage;
};

template <std::derived_from<jute::Operand> Operand>
struct type_caster<std::optional<Operand>> : jute::python::LateCaster<const std::optional<Operand>&> {
  using Value = std::optional<Operand>;
  static constexpr auto Name = const_name("jute._typing.Data | None");

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    this->see(object, cleanup);
    return object.is_none() || jute::python::is_data(object);
  }
  explicit operator const Value&() {
    if (!this->source.is_none()) value = jute::python::to_operand(this->source, storage, this->width());
    return value;
  }

  jute::python::TaggedVar storage;
  Value value;
};

/// Each Var of a result gets its own gradient flag, since an operator may return one Var twice, or its own operand.
template <>
struct type_caster<std::vector<jute::Var>> : jute::python::LateCaster<const std::vector<jute::Var>&> {
  using Value = std::vector<jute::Var>;
  static constexpr auto Name = io_name("collections.abc.Sequence[jute._typing.Data]", "list[Var]");

  bool from_python(handle object, uint32_t flags, cleanup_list* cleanup) noexcept;
  explicit operator const Value&();
  static handle from_cpp(const Value& vars, rv_policy policy, cleanup_list* cleanup) noexcept;

  Value value;
};

template <>
struct type_caster<jute::Scalar> : jute::python::LateCaster<jute::Scalar> {
  using Value = jute::Scalar;
  static constexpr auto Name = const_name("typing.SupportsFloat");

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto found = jute::python::scalar_of(object);
    value = found.value_or(0);
    return found.has_value();
  }
  explicit operator jute::Scalar() const { return value; }

  jute::Scalar value = 0;
};

template <>
struct type_caster<jute::Dtype> {
  NB_TYPE_CASTER(jute::Dtype, io_name("jute._typing.DTypeLike", "DType"))

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto found = jute::python::dtype_of(object);
    value = found.value_or(jute::Dtype::float32);
    return found.has_value();
  }
  static handle from_cpp(jute::Dtype dtype, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return jute::python::globals().dtypes[dtype].inc_ref();
  }
};

template <class Parameter>
struct type_caster<jute::python::Unchecked<Parameter>> {
  NB_TYPE_CASTER(jute::python::Unchecked<Parameter>, const_name("jute._typing.DTypeLike"))

  bool from_python(handle object, uint32_t flags, cleanup_list* /*cleanup*/) noexcept {
    value.given = object;
    if (object.is_none()) return (flags & cast_flags::accepts_none) != 0;
    return PyUnicode_Check(object.ptr()) || jute::python::dtype_of(object);
  }
};

/// Dims and Shape. None, where an argument takes it, is the empty list.
template <std::derived_from<jute::Dims> List>
struct type_caster<List> {
  NB_TYPE_CASTER(List, io_name("jute._typing.Ints", "NanoVector"))

  bool from_python(handle object, uint32_t flags, cleanup_list* /*cleanup*/) noexcept {
    return object.is_none() ? (flags & cast_flags::accepts_none) != 0 : jute::python::read_dims(object, value);
  }
  static handle from_cpp(const List& sizes, rv_policy /*policy*/, cleanup_list* cleanup) noexcept {
    return make_caster<jute::python::NanoVector>::from_cpp(jute::python::NanoVector{sizes}, rv_policy::move, cleanup);
  }
};

template <>
struct type_caster<jute::python::Flag> {
  NB_TYPE_CASTER(jute::python::Flag, const_name("bool"))

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto number = jute::python::number_of(object);
    value.set = number && (number->real().to_double() != 0 || number->imag() != 0);
    return number || object.is_none();
  }
};

}  // namespace nanobind::detail
