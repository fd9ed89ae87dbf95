/// NumPy's C interface, and its dtypes in jute's terms.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL jute_numpy_api
#ifndef JUTE_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>  // IWYU pragma: export

#include <optional>

#include "runtime/graph/var.h"

namespace jute::numpy {

namespace nb = nanobind;

/// Must come before any other use of NumPy's interface.
void load_numpy();

/// Returns a borrowed reference. NumPy has no bfloat16.
PyArray_Descr* descr_of(Dtype dtype);
/// Returns nullopt for a dtype that jute lacks, such as a string's or one in another byte order.
std::optional<Dtype> dtype_of(const PyArray_Descr* descr);
/// Returns the dtype of a NumPy scalar, and nullopt for any other object.
std::optional<Dtype> dtype_of_scalar(nb::handle object);

inline PyArrayObject* as_ndarray(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }
inline nb::handle as_object(PyArray_Descr* descr) { return reinterpret_cast<PyObject*>(descr); }
/// For the functions of NumPy that steal a reference to a dtype.
inline PyArray_Descr* new_descr(Dtype dtype) {
  as_object(descr_of(dtype)).inc_ref();
  return descr_of(dtype);
}

/// Takes over the result of a function of Python's or NumPy's C interface, and throws the error that null stands for.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace jute::numpy
