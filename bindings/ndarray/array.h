/// The C++ side of `jute.numpy.ndarray`: a view of a Buffer.
#pragma once

#include <memory>
#include <optional>

#include "bindings/ndarray/buffer.h"
#include "ops/index/strided.h"

namespace jute::numpy {

struct Array {
  Dtype dtype;
  /// A scalar is what NumPy gives as `float64` and the like. It has no axes, and `+=` makes a new one.
  bool is_scalar = false;
  bool is_writable = true;
  /// In elements of this array's dtype, which may differ from the Buffer's.
  Strided view = {};
  /// One of the two is set. A scalar that NumPy has computed needs no Buffer until it is viewed or written.
  std::shared_ptr<Buffer> buffer = nullptr;
  nb::object numpy_scalar = {};
  /// The array that this is a view of, if it is one.
  nb::object base = {};
  /// If it is defined, this array is `x[mask]` and the Buffer holds all of x. Its size would take a sync to learn, and
  /// `x[mask] = f(y[mask])` never needs it. `array_of` makes it an ordinary array.
  Var mask = {};

  std::int64_t size() const { return view.shape.numel(); }
  int rank() const { return view.shape.rank(); }
  bool is_eager() const { return !buffer || buffer->is_eager(); }
  Buffer& own_buffer();

  /// Use these three within a Recording. A factor is an operand of a matrix product.
  Var value() { return value_counted_as(size()); }
  Var factor();
  void write(const Var& value);

  /// Computes the elements, and returns an ndarray over their memory.
  nb::object shared();
  /// Computes the elements, and returns them for reading now: as a NumPy scalar if there are no axes.
  nb::object computed();
  /// Returns the NumPy scalar at `offset`, or nothing if reading it would need a sync.
  nb::object computed_element(std::int64_t offset) const;
  /// Returns an ndarray with this array's shape and strides over `memory`, which stands for the Buffer's.
  nb::object over(const Buffer::Loan& memory) const;
  /// Whether `owner`, which has the Buffer's memory, is such an ndarray already.
  bool is_all_of(nb::handle owner) const;
  /// The Buffer counts this as a read of so many elements.
  Var value_counted_as(std::int64_t elements);
};

struct ArrayObject {
  PyObject header;
  PyObject* weak_references;
  Array array;
};

/// `jute.numpy.ndarray`. Python adds its methods.
inline constinit PyTypeObject* array_type = nullptr;

/// These return null if `object` is no array. Only the first leaves a `mask` as it is.
inline Array* maybe_masked_array_of(nb::handle object) {
  return Py_IS_TYPE(object.ptr(), array_type) ? &reinterpret_cast<ArrayObject*>(object.ptr())->array : nullptr;
}
Array* array_of(nb::handle object);
/// Throws TypeError if `object` is no array.
Array& checked_array(nb::handle object);

nb::object wrap(Array&& array);
nb::object wrap_scalar(nb::object numpy_scalar, Dtype dtype);
/// Each returns a new array. A result without axes is a scalar.
nb::object wrap_array(Var value);
nb::object wrap_result(Var value);
/// Returns an array that shares the Buffer of `parent`.
nb::object wrap_view(nb::handle parent, Strided view, Dtype dtype);

/// Returns an array for a result of NumPy, whose memory it takes over if nothing else refers to it. Any object but a
/// plain ndarray or scalar of one of jute's dtypes is returned as it is.
nb::object adopt(nb::object result, bool is_eager);

/// Returns an array of jute.numpy as it is. A jt.Var gives its value, and NumPy converts anything else, which may leave
/// an ndarray of a dtype that jute lacks.
nb::object to_array(nb::handle data, std::optional<Dtype> dtype = {});

/// Whether `to_array` keeps all that `object` means. That is not so for a masked array or a sparse matrix.
bool is_operand(PyObject* object);

/// Casts as NumPy does, which drops an imaginary part.
Var converted(const Var& value, Dtype dtype);

}  // namespace jute::numpy
