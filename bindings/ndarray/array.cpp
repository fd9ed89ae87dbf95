#include "bindings/ndarray/array.h"

#include <fmt/core.h>

#include <array>
#include <new>
#include <utility>

#include "bindings/glue/casters.h"
#include "ops/core/arithmetic.h"
#include "ops/core/complex.h"
#include "ops/core/creation.h"
#include "ops/index/subscript.h"
#include "ops/shape/movement.h"
#include "runtime/data.h"

namespace jute::numpy {
namespace {

/// Returns the bytes of x as elements of `dtype`, in any shape.
Var reinterpreted(Var x, Dtype dtype) {
  if (x.dtype() != dtype && is_complex(x.dtype())) x = view_as_real(x);
  if (x.dtype() == dtype) return x;
  x = bitcast(reshape(x, {x.numel()}), real_type(dtype));
  return is_complex(dtype) ? view_as_complex(reshape(x, {x.numel() / 2, 2})) : x;
}

Array array_over(std::shared_ptr<Buffer> buffer) {
  return {.dtype = buffer->dtype(), .view = Strided::dense(buffer->shape()), .buffer = std::move(buffer)};
}

/// Builds the result of `make` in its place, since loops over elements make little else than arrays.
nb::object new_array(const auto& make) {
  nb::object object = checked(reinterpret_cast<PyObject*>(PyObject_New(ArrayObject, array_type)));
  new (&reinterpret_cast<ArrayObject*>(object.ptr())->array) Array(make());
  reinterpret_cast<ArrayObject*>(object.ptr())->weak_references = nullptr;
  return object;
}

}  // namespace

Buffer& Array::own_buffer() {
  if (!buffer) {
    buffer = std::make_shared<Buffer>(checked(PyArray_FromScalar(numpy_scalar.ptr(), nullptr)), dtype, Shape(), true);
    numpy_scalar.reset();
  }
  return *buffer;
}

Var Array::factor() {
  // Nothing fuses with a product, so a small one must not keep a loop lazy. A loop over parts of a matrix also pays for
  // a plan at each new shape.
  const bool is_part = buffer && size() < buffer->shape().numel();
  return value_counted_as(size() <= (is_part ? kSmallProductSize : kSmallProductSize / 16) ? 0 : size());
}

Var Array::value_counted_as(std::int64_t elements) {
  if (!buffer) return full({}, python::number_of(numpy_scalar).value_or(0), dtype);
  // A few elements are copied, so that the Buffer stays eager.
  if (buffer->is_eager() && size() <= kSmallSize && !must_record()) {
    return Buffer(checked(PyArray_NewCopy(as_ndarray(shared()), NPY_CORDER)), dtype, view.shape, false).var();
  }
  buffer->note_recorded(elements);
  const Var& all = buffer->var();
  Var result = dtype == all.dtype() ? as_strided(all, view) : as_strided(reinterpreted(all, dtype), view);
  // Memory that NumPy can write must not become another Buffer's.
  return result.node() == all.node() && place_of_loan(all) ? result.alias() : result;
}

void Array::write(const Var& value) {
  Buffer& target = own_buffer();
  target.note_recorded(size());
  const Var written = set_strided(reinterpreted(target.var(), dtype), view, converted(value, dtype));
  target.assign(reshape(reinterpreted(written, target.dtype()), target.shape()));
}

nb::object Array::over(const Buffer::Loan& memory) const {
  std::array<npy_intp, kMaxRank> strides;  // NOLINT(cppcoreguidelines-pro-type-member-init): this is the hot path.
  for (int axis = 0; axis < rank(); ++axis) strides[axis] = view.strides[axis] * size_of(dtype);
  // Given no address, NumPy allocates, which suits an empty array.
  char* const data = size() == 0 ? nullptr : memory.data + (view.offset * size_of(dtype));
  nb::object ndarray = checked(PyArray_NewFromDescr(&PyArray_Type, new_descr(dtype), rank(), view.shape.data(),
                                                    data != nullptr ? strides.data() : nullptr, data,
                                                    is_writable && data != nullptr ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (data != nullptr && PyArray_SetBaseObject(as_ndarray(ndarray), memory.owner.inc_ref().ptr()) != 0) {
    throw nb::python_error();
  }
  return ndarray;
}

nb::object Array::shared() { return over(own_buffer().lend()); }

nb::object Array::computed_element(std::int64_t offset) const {
  const auto element = [&](const char* data) {
    if (data == nullptr) return nb::object();
    return checked(PyArray_Scalar(const_cast<char*>(data) + (offset * size_of(dtype)), descr_of(dtype), nullptr));
  };
  if (buffer->is_eager()) return element(buffer->computed_data());
  const GraphLock lock;
  return element(buffer->computed_data());
}

bool Array::is_all_of(nb::handle owner) const {
  if (!PyArray_CheckExact(owner.ptr()) || PyArray_NDIM(as_ndarray(owner)) != rank()) return false;
  return is_writable && dtype == buffer->dtype() && view.shape == buffer->shape() && view.is_dense();
}

nb::object Array::computed() {
  if (!buffer) return numpy_scalar;
  if (nb::object element = rank() == 0 ? computed_element(view.offset) : nb::object(); element.is_valid()) {
    return element;
  }
  if (buffer->is_eager()) {
    const Buffer::Loan loan = buffer->lend();
    return !base.is_valid() && is_all_of(loan.owner) ? loan.owner : over(loan);
  }
  // Reading all of the Buffer needs no kernel for the view, and pinning it needs no copy. Other threads work meanwhile.
  const Var all = (Recording(), buffer->var());
  using Memory = std::shared_ptr<const void>;
  auto* const memory = new Memory(read(all));
  nb::object ndarray = over({nb::capsule(memory, [](void* held) noexcept { delete static_cast<Memory*>(held); }),
                             static_cast<char*>(const_cast<void*>(memory->get()))});
  PyArray_CLEARFLAGS(as_ndarray(ndarray), NPY_ARRAY_WRITEABLE);
  return checked(PyArray_Return(as_ndarray(ndarray.release())));
}

Array* array_of(nb::handle object) {
  Array* array = maybe_masked_array_of(object);
  if (array != nullptr && array->mask.defined()) {
    const Recording recording;
    if (!array->mask.defined()) return array;  // Another thread came first.
    const std::array<Subscript, 1> mask{array->mask};
    *array = array_over(std::make_shared<Buffer>(getitem(array->value(), mask)));
  }
  return array;
}

Array& checked_array(nb::handle object) {
  if (Array* array = array_of(object)) return *array;
  throw TypeError(fmt::format("expected an array of jute.numpy, not {}", nb::inst_name(object).c_str()));
}

nb::object wrap(Array&& array) {
  return new_array([&] { return std::move(array); });
}

nb::object wrap_scalar(nb::object numpy_scalar, Dtype dtype) {
  return new_array([&] { return Array{.dtype = dtype, .is_scalar = true, .numpy_scalar = std::move(numpy_scalar)}; });
}

nb::object wrap_array(Var value) { return wrap(array_over(std::make_shared<Buffer>(std::move(value)))); }

nb::object wrap_result(Var value) {
  Array array = array_over(std::make_shared<Buffer>(std::move(value)));
  array.is_scalar = array.rank() == 0;
  return wrap(std::move(array));
}

nb::object wrap_view(nb::handle parent, Strided view, Dtype dtype) {
  if (view.shape.rank() > kMaxRank) throw ValueError(fmt::format("an array may have {} axes at most", kMaxRank));
  Array& viewed = checked_array(parent);
  viewed.own_buffer();
  return wrap({.dtype = dtype,
               .is_writable = viewed.is_writable,
               .view = std::move(view),
               .buffer = viewed.buffer,
               .base = viewed.base.is_valid() ? viewed.base : nb::borrow(parent)});
}

nb::object adopt(nb::object result, bool is_eager) {
  if (const std::optional<Dtype> dtype = dtype_of_scalar(result)) {
    return wrap_scalar(std::move(result), *dtype);
  }
  if (!PyArray_CheckExact(result.ptr())) return result;
  PyArrayObject* ndarray = as_ndarray(result);
  const std::optional<Dtype> dtype = dtype_of(PyArray_DESCR(ndarray));
  if (!dtype || PyArray_NDIM(ndarray) > kMaxRank) return result;
  const Shape shape({PyArray_DIMS(ndarray), static_cast<std::size_t>(PyArray_NDIM(ndarray))});
  if (Py_REFCNT(result.ptr()) > 1 || !PyArray_CHKFLAGS(ndarray, NPY_ARRAY_CARRAY | NPY_ARRAY_OWNDATA)) {
    result = checked(PyArray_NewCopy(ndarray, NPY_CORDER));
  }
  return wrap(array_over(std::make_shared<Buffer>(std::move(result), *dtype, shape, is_eager)));
}

nb::object to_array(nb::handle data, std::optional<Dtype> dtype) {
  if (maybe_masked_array_of(data) != nullptr) return nb::borrow(data);
  if (const python::Handle* handle = python::handle_of(data)) {
    const Recording recording;
    const python::TaggedVar& var = handle->var();
    Recording::note_operand(var);
    const Var value = var.dtype() == Dtype::bfloat16 ? cast(var, Dtype::float32) : var.alias();
    return var.is_scalar && var.rank() == 1 ? wrap_result(reshape(value, {})) : wrap_array(value);
  }
  nb::object ndarray = checked(PyArray_FromAny(data.ptr(), dtype ? new_descr(*dtype) : nullptr, 0, 0,
                                               NPY_ARRAY_ENSUREARRAY | NPY_ARRAY_FORCECAST, nullptr));
  const std::optional<Dtype> found = dtype_of(PyArray_DESCR(as_ndarray(ndarray)));
  const int rank = PyArray_NDIM(as_ndarray(ndarray));
  if (!found || rank == 0 || rank > kMaxRank) return adopt(std::move(ndarray), false);
  // The one copy goes straight into jute's own memory, which a later write can reuse.
  const Shape shape({PyArray_DIMS(as_ndarray(ndarray)), static_cast<std::size_t>(rank)});
  const Recording recording;
  FreshVar fresh = make_buffer(*found, shape);
  Array array = array_over(std::make_shared<Buffer>(std::move(fresh.var)));
  const nb::object target = array.over({nb::int_(0), static_cast<char*>(fresh.data)});
  if (PyArray_CopyInto(as_ndarray(target), as_ndarray(ndarray)) != 0) throw nb::python_error();
  return wrap(std::move(array));
}

bool is_operand(PyObject* object) {
  return maybe_masked_array_of(object) != nullptr || PyFloat_Check(object) || PyLong_Check(object) ||
         PyComplex_Check(object) || PyArray_CheckExact(object) || PyArray_IsScalar(object, Generic) ||
         PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object) ||
         python::handle_of(object) != nullptr || python::traced_number_of(object) != nullptr;
}

Var converted(const Var& value, Dtype dtype) {
  const bool drops_imaginary = is_complex(value.dtype()) && !is_complex(dtype) && dtype != Dtype::boolean;
  return drops_imaginary ? cast(real(value), dtype) : cast(value, dtype);
}

}  // namespace jute::numpy
