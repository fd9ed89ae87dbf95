#define JUTE_DEFINES_NUMPY_API
#include "bindings/ndarray/numpy_api.h"

#include <array>

namespace jute::numpy {
namespace {

PerDtype<PyArray_Descr*> descrs;
/// By NumPy's type number. It has two numbers for some dtypes, such as long and long long.
std::array<std::optional<Dtype>, NPY_HALF + 1> dtypes;

}  // namespace

void load_numpy() {
  if (_import_array() < 0) throw nb::python_error();
  for (int number = static_cast<int>(dtypes.size()) - 1; number >= 0; --number) {
    const bool is_number = PyTypeNum_ISNUMBER(number);
    if (!is_number) continue;
    PyArray_Descr* descr = PyArray_DescrFromType(number);
    const nb::str name(as_object(descr).attr("name"));
    if (const std::optional<Dtype> dtype = dtypes[number] = dtype_named(name.c_str())) descrs[*dtype] = descr;
  }
}

PyArray_Descr* descr_of(Dtype dtype) { return descrs[dtype]; }

std::optional<Dtype> dtype_of(const PyArray_Descr* descr) {
  const bool is_known = descr->type_num >= 0 && descr->type_num < std::ssize(dtypes) && PyArray_ISNBO(descr->byteorder);
  return is_known ? dtypes[descr->type_num] : std::nullopt;
}

std::optional<Dtype> dtype_of_scalar(nb::handle object) {
  if (Py_IS_TYPE(object.ptr(), &PyDoubleArrType_Type)) return Dtype::float64;
  if (!PyArray_IsScalar(object.ptr(), Generic)) return std::nullopt;
  const nb::object descr = checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(object.ptr())));
  return dtype_of(reinterpret_cast<PyArray_Descr*>(descr.ptr()));
}

}  // namespace jute::numpy
