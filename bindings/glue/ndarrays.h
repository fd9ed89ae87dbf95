/// The dtypes, shapes and elements of NumPy's and DLPack's arrays, in jute's terms.
#pragma once

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <string_view>

#include "bindings/glue/handle.h"

namespace jute::python {

/// A row-major array in host memory.
using Dense = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

nb::dlpack::dtype dlpack_type(Dtype dtype);

/// Throws TypeError if jute has no dtype for the elements.
Dtype dtype_in(std::string_view op, const auto& array) {
  for (const DtypeInfo& row : kDtypes) {
    if (dlpack_type(row.id) == array.dtype()) return row.id;
  }
  throw TypeError(fmt::format("{}: jute has no dtype for the elements of this array", op));
}

/// An array without axes has the shape [1].
Shape shape_in(const auto& array) { return array.ndim() == 0 ? Shape{1} : Shape({array.shape_ptr(), array.ndim()}); }

/// Copies the bytes of `array` into a new Var.
Var copy_in(const Dense& array, Dtype dtype);

/// Converts a number, nested lists or a tensor to a row-major ndarray.
/// Without a `dtype`, 64 bits become 32 if `narrow`.
nb::object dense_array(std::string_view op, nb::handle data, std::optional<Dtype> dtype, bool narrow);

}  // namespace jute::python
