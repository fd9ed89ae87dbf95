/// The classes NanoVector, which is a shape, and DType.
#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "bindings/jittor_rules/elementwise.h"

namespace jute::python {
namespace {

using Sizes = nb::typed<nb::tuple, std::int64_t, nb::ellipsis>;

Sizes as_tuple(const NanoVector& vector) {
  auto tuple = nb::steal<Sizes>(PyTuple_New(vector.sizes.size()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < vector.sizes.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(vector.sizes[axis]).release().ptr());
  }
  return tuple;
}

std::string text_of(const NanoVector& vector) {
  std::string text = "[";
  for (const std::int64_t size : vector.sizes) text += fmt::format("{},", size);
  return text + "]";
}

std::int64_t size_at(const NanoVector& vector, std::int64_t axis) {
  const int rank = vector.sizes.size();
  if (axis < -rank || axis >= rank) {
    throw IndexError(fmt::format("index {} is out of range for the shape {}", axis, text_of(vector)));
  }
  return vector.sizes[static_cast<int>(axis < 0 ? axis + rank : axis)];
}

/// Returns the integers of a NanoVector, a list or a tuple.
std::optional<Dims> sequence_of(nb::handle object) {
  Dims dims;
  const bool is_sequence =
      nb::isinstance<NanoVector>(object) || PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
  return is_sequence && read_dims(object, dims) ? std::optional(dims) : std::nullopt;
}

nb::typed<nb::object, NanoVector> joined(nb::handle front, nb::handle back) {
  auto first = sequence_of(front);
  const auto second = sequence_of(back);
  if (!first || !second) return nb::borrow(Py_NotImplemented);
  first->append(*second);
  return nb::cast(*first);
}

void bind_vector(Api& api) {
  nb::class_<NanoVector> vector(api.module, "NanoVector", nb::is_final(), nb::pooled(),
                                nb::sig("class NanoVector(collections.abc.Sequence[int])"),
                                "A shape. It equals, and adds to, lists and tuples of integers.");
  globals().vector_type = reinterpret_cast<PyTypeObject*>(vector.ptr());
  vector
      .def(
          "__init__", [](NanoVector* self, const Dims& sizes) { new (self) NanoVector{sizes}; },
          "sizes"_a = nb::tuple())
      .def("__len__", [](const NanoVector& self) { return self.sizes.size(); })
      .def("__getitem__", size_at)
      .def("__getitem__", [](const NanoVector& self,
                             const nb::slice& part) { return nb::cast<Dims>(nb::handle(as_tuple(self))[part]); })
      .def("__iter__", [](const NanoVector& self) -> nb::typed<nb::iterator, int> { return nb::iter(as_tuple(self)); })
      .def(
          "__eq__", [](const NanoVector& self, nb::handle other) { return sequence_of(other) == self.sizes; },
          nb::arg().none())
      .def("__hash__", [](const NanoVector& self) { return nb::hash(as_tuple(self)); })
      .def("__add__", joined)
      .def("__radd__", [](nb::handle self, nb::handle other) { return joined(other, self); })
      .def("__repr__", text_of)
      .def("__reduce__",
           [](nb::pointer_and_handle<NanoVector> self) {
             return nb::make_tuple(self.h.type(), nb::make_tuple(as_tuple(*self.p)));
           })
      .def(
          "append", [](NanoVector& self, std::int64_t size) { self.sizes.push_back(size); }, "v"_a,
          "Adds a size at the end.")
      .def("numel", [](const NanoVector& self) { return Shape(self.sizes).numel(); }, "The product of the sizes.");
  const nb::handle sequence = imported("collections.abc", "Sequence");
  sequence.attr("register")(vector);
  for (const char* name : {"count", "index"}) vector.attr(name) = sequence.attr(name);
  api.publish("NanoVector");
}

void bind_dtype(Api& api) {
  const auto name = [](const DtypeObject& self) { return name_of(self.dtype); };
  nb::class_<DtypeObject>(api.module, "DType", nb::is_final(),
                          "An element type. It equals every spelling of itself, and calling it casts.")
      .def(
          "__init__", [](DtypeObject* self, Dtype dtype) { new (self) DtypeObject{dtype}; }, "name"_a)
      .def(
          "__call__", [](const DtypeObject& self, nb::handle x) { return to_var(name_of(self.dtype), x, self.dtype); },
          "x"_a, "A Var, a number, a list or an array as a Var of this dtype.")
      .def(
          "__eq__", [](const DtypeObject& self, nb::handle other) { return dtype_of(other) == self.dtype; },
          nb::arg().none())
      .def("__hash__", [](nb::handle self) { return nb::hash(nb::str(self)); })
      .def("__repr__", name)
      .def("__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self))); })
      .def_prop_ro(
          "dtype",
          [](const DtypeObject& self) {
            if (self.dtype == Dtype::bfloat16) throw nb::attribute_error("NumPy has no bfloat16");
            return nb::module_::import_("numpy").attr("dtype")(name_of(self.dtype));
          },
          "NumPy's dtype, which lets NumPy take this one as an argument.")
      .def("is_float", [](const DtypeObject& self) { return is_float(self.dtype); })
      .def("is_unsigned", [](const DtypeObject& self) { return is_unsigned(self.dtype); })
      .def("is_complex", [](const DtypeObject& self) { return is_complex(self.dtype); })
      .def(
          "is_int", [](const DtypeObject& self) { return !is_inexact(self.dtype); }, "True for bool too.")
      .def("is_bool", [](const DtypeObject& self) { return self.dtype == Dtype::boolean; })
      .def("dsize", [](const DtypeObject& self) { return size_of(self.dtype); }, "Bytes of one element.");
  api.publish("DType");

  for (const DtypeInfo& row : kDtypes) {
    const auto dtype = row.id;
    const std::string dtype_name(name_of(dtype));
    globals().dtypes[dtype] = nb::cast(DtypeObject{dtype}).release();
    api.module.attr(dtype_name.c_str()) = globals().dtypes[dtype];
    api.publish(dtype_name.c_str());
    api.var.def(
        dtype_name.c_str(), [dtype](const TaggedVar& x) { return detail::call(jittor::cast, x, dtype); },
        "Casts to this dtype.");
  }
}

}  // namespace

void bind_types(Api& api) {
  bind_vector(api);
  bind_dtype(api);
}

}  // namespace jute::python
