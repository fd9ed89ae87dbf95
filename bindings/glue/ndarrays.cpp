#include "bindings/glue/ndarrays.h"

#include <utility>

#include "bindings/glue/casters.h"
#include "runtime/data.h"
#include "runtime/process/bytes.h"

namespace jute::python {

nb::dlpack::dtype dlpack_type(Dtype dtype) {
  using enum nb::dlpack::dtype_code;
  auto code = is_float(dtype) ? Float : is_signed(dtype) ? Int : UInt;
  if (dtype == Dtype::boolean) code = Bool;
  if (dtype == Dtype::bfloat16) code = Bfloat;
  if (is_complex(dtype)) code = Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

Var copy_in(const Dense& array, Dtype dtype) {
  FreshVar fresh = make_buffer(dtype, shape_in(array));
  copy_bytes(fresh.data, array.data(), array.nbytes());
  return std::move(fresh.var);
}

nb::object dense_array(std::string_view op, nb::handle data, std::optional<Dtype> dtype, bool narrow) {
  static const nb::handle convert = imported("jute._base.convert", "dense_array");
  return convert(op, data, dtype ? std::optional(name_of(*dtype)) : std::nullopt, narrow);
}

}  // namespace jute::python
