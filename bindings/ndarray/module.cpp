/// The compiled half of `jute.numpy`. It is made when that is first imported.
#include <algorithm>
#include <span>
#include <utility>

#include "bindings/glue/api.h"
#include "bindings/ndarray/array_kind.h"
#include "bindings/ndarray/array_type.h"
#include "bindings/ndarray/numpy_calls.h"
#include "bindings/ndarray/operators.h"
#include "runtime/process/stats.h"

namespace jute::numpy {
namespace {

std::span<PyObject* const> items_of(const nb::tuple& items) {
  return {PySequence_Fast_ITEMS(items.ptr()), items.size()};
}

nb::tuple tuple_of(const Dims& sizes, std::int64_t factor = 1) {
  auto tuple = nb::steal<nb::tuple>(checked(PyTuple_New(sizes.size())).release());
  for (int axis = 0; axis < sizes.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, checked(PyLong_FromLongLong(sizes[axis] * factor)).release().ptr());
  }
  return tuple;
}

Var var_for_jute(nb::handle object) {
  Array* array = array_of(object);
  if (array == nullptr) return {};
  const Recording recording;
  return array->value();
}

void bind_attributes(nb::module_& module) {
  module.def("shape", [](nb::handle x) { return tuple_of(checked_array(x).view.shape); })
      .def("ndim", [](nb::handle x) { return checked_array(x).rank(); })
      .def("size", [](nb::handle x) { return checked_array(x).size(); })
      .def("dtype", [](nb::handle x) { return nb::borrow(as_object(descr_of(checked_array(x).dtype))); })
      .def("strides",
           [](nb::handle x) {
             const Array& array = checked_array(x);
             return tuple_of(array.view.strides, size_of(array.dtype));
           })
      .def("base",
           [](nb::handle x) {
             const Array& array = checked_array(x);
             return array.base.is_valid() ? array.base : nb::none();
           })
      .def("is_scalar", [](nb::handle x) { return checked_array(x).is_scalar; })
      .def("is_dense", [](nb::handle x) { return checked_array(x).view.is_dense(); })
      .def("is_writable", [](nb::handle x) { return checked_array(x).is_writable; })
      .def("set_writable", [](nb::handle x, bool is_writable) { checked_array(x).is_writable = is_writable; })
      .def("has_history",
           [](nb::handle x) {
             const Array& array = checked_array(x);
             return array.buffer && array.buffer->has_history();
           })
      .def("is_computed", [](nb::handle x) {
        const Array& array = checked_array(x);
        const GraphLock lock;
        return !array.buffer || array.buffer->computed_data() != nullptr;
      });
}

/// The views that loops take most. Python has checked the arguments.
void bind_views(nb::module_& module) {
  module
      .def("transposed",
           [](nb::handle x) {
             Strided view = checked_array(x).view;
             std::ranges::reverse(view.shape);
             std::ranges::reverse(view.strides);
             return wrap_view(x, std::move(view), checked_array(x).dtype);
           })
      .def("reshaped",
           [](nb::handle x, const Shape& shape) -> nb::object {
             const Array& array = checked_array(x);
             const bool fits =
                 std::ranges::all_of(shape, [&](std::int64_t size) { return size > 0 && size <= array.size(); });
             if (!fits || !array.view.is_dense() || shape.numel() != array.size()) return nb::none();
             Strided view = Strided::dense(shape);
             view.offset = array.view.offset;
             return wrap_view(x, std::move(view), array.dtype);
           })
      .def("take_geometry", [](nb::handle x, nb::handle view) {
        ensure(checked_array(x).buffer == checked_array(view).buffer, "the view is one of this array");
        checked_array(x).view = checked_array(view).view;
      });
}

void bind_conversions(nb::module_& module) {
  module.def(
            "to_array", [](nb::handle data) { return to_array(data); }, nb::arg().none())
      .def("shared", [](nb::handle x) { return checked_array(x).shared(); })
      .def("computed", [](nb::handle x) { return checked_array(x).computed(); })
      .def("borrowed", [](nb::handle ndarray) {
        // Python has checked that it is dense and writable, and of one of jute's dtypes.
        PyArrayObject* given = as_ndarray(ndarray);
        const Shape shape({PyArray_DIMS(given), static_cast<std::size_t>(PyArray_NDIM(given))});
        const Recording recording;
        Buffer buffer(nb::borrow(ndarray), dtype_of(PyArray_DESCR(given)).value_or(Dtype::uint8), shape, false);
        return wrap_array(buffer.var());
      });
}

void bind_calls(nb::module_& module) {
  nb::enum_<Calling>(module, "Calling")
      .value("on_loan", Calling::on_loan)
      .value("read_only", Calling::read_only)
      .value("for_views", Calling::for_views);
  module.attr("SMALL_SIZE") = kSmallSize;
  module.attr("SMALL_PRODUCT_SIZE") = kSmallProductSize;
  module.def("call_numpy", call_numpy)
      .def("call_if_eager",
           [](nb::handle function, const nb::tuple& arguments, const nb::dict& keywords, std::int64_t most) {
             if (!runs_eagerly(items_of(arguments), most)) return nb::borrow(Py_NotImplemented);
             return keywords.empty() ? call_eagerly(function, items_of(arguments))
                                     : call_numpy(function, arguments, keywords, Calling::eagerly);
           })
      .def("count_fallback", [] { ++stats().numpy_fallbacks; })
      .def("must_record", must_record)
      .def("gradient_depth", [] { return gradient_depth(); })
      .def("set_gradient_depth", [](int depth) { gradient_depth() = depth; });

  nb::class_<Elementwise>(module, "Elementwise")
      .def("__init__",
           [](nb::pointer_and_handle<Elementwise> self, nb::object ufunc, nb::handle kernel) {
             offer_as_operator(*new (self.p) Elementwise(std::move(ufunc), kernel));
             self.h.inc_ref();  // The operators keep its address.
           })
      .def("apply", [](Elementwise& self, const nb::tuple& operands, bool may_be_eager) -> nb::object {
        if (!std::ranges::all_of(items_of(operands), is_operand)) return nb::none();
        if (may_be_eager && applies_eagerly(items_of(operands))) return call_eagerly(self.ufunc(), items_of(operands));
        nb::object result = self.record(items_of(operands));
        return result.is_valid() ? result : nb::none();
      });
}

nb::object make_module() {
  load_numpy();
  auto module = nb::steal<nb::module_>(checked(PyModule_New("jute.numpy._native")).release());
  module.attr("Array") = make_array_type();
  python::globals().foreign_var = var_for_jute;
  python::tensor_kinds().push_back(&array_kind());
  for (const auto bind : {bind_attributes, bind_views, bind_conversions, bind_calls, bind_operators}) bind(module);
  return module;
}

}  // namespace
}  // namespace jute::numpy

namespace jute::python {

void bind_numpy(Api& api) {
  api.module.def("_numpy_module", [] {
    static const nb::handle module = numpy::make_module().release();
    return nb::borrow<nb::any>(module);
  });
}

}  // namespace jute::python
