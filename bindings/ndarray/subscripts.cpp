#include "bindings/ndarray/subscripts.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "bindings/glue/casters.h"
#include "bindings/ndarray/elementwise.h"
#include "bindings/ndarray/numpy_calls.h"
#include "ops/core/creation.h"

namespace jute::numpy {
namespace {

std::span<PyObject* const> items_of(PyObject* const& key) {
  if (!PyTuple_Check(key)) return {&key, 1};
  return {PySequence_Fast_ITEMS(key), static_cast<std::size_t>(PyTuple_GET_SIZE(key))};
}

bool is_position(PyObject* item) {
  if (PyLong_Check(item)) return !PyBool_Check(item);
  if (const Array* array = maybe_masked_array_of(item)) return array->rank() == 0 && is_integer(array->dtype);
  return PyArray_IsScalar(item, Integer);
}

/// An array without axes picks as an integer does, but NumPy then gives a copy.
bool asks_for_copy(PyObject* item) {
  const Array* array = maybe_masked_array_of(item);
  return array != nullptr && !array->is_scalar;
}

struct Chosen {
  Strided view;
  /// Whether there was an integer for every axis, which gives a scalar and no view.
  bool is_element;
};

void add_position(Strided& view, const Strided& whole, int axis, PyObject* item) {
  const std::int64_t size = whole.shape[axis], position = PyNumber_AsSsize_t(item, PyExc_IndexError);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (position < -size || position >= size) {
    throw IndexError(fmt::format("index {} is out of bounds for axis {} with size {}", position, axis, size));
  }
  view.offset += (position < 0 ? position + size : position) * whole.strides[axis];
}

void add_axis(Strided& view, std::int64_t size, std::int64_t stride) {
  view.shape.push_back(size);
  view.strides.push_back(stride);
}

void add_slice(Strided& view, const Strided& whole, int axis, PyObject* item) {
  Py_ssize_t start = 0, stop = 0, step = 0;
  if (PySlice_Unpack(item, &start, &stop, &step) != 0) throw nb::python_error();
  const Py_ssize_t count = PySlice_AdjustIndices(whole.shape[axis], &start, &stop, step);
  if (count > 0) view.offset += start * whole.strides[axis];
  add_axis(view, count, whole.strides[axis] * (count > 1 ? step : 1));
}

/// Returns nullopt unless every item is an integer, a slice, None or `...`.
std::optional<Chosen> choose(const Strided& whole, std::span<PyObject* const> items) {
  int positions = 0, named = 0, ellipses = 0;
  for (PyObject* item : items) {
    if (PySlice_Check(item)) {
      ++named;
    } else if (item == Py_Ellipsis) {
      ++ellipses;
    } else if (item != Py_None) {
      if (!is_position(item)) return std::nullopt;
      ++positions;
    }
  }
  named += positions;
  const int rank = whole.shape.rank();
  if (ellipses > 1) throw IndexError("an index can only have a single ellipsis ('...')");
  if (named > rank) {
    throw IndexError(
        fmt::format("too many indices for array: array is {}-dimensional, but {} were indexed", rank, named));
  }
  std::optional<Chosen> chosen(std::in_place, Strided{.offset = whole.offset},
                               positions == rank && std::ssize(items) == rank);
  Strided& view = chosen->view;
  int axis = 0;
  const auto add_whole_axes = [&](int end) {
    for (; axis < end; ++axis) add_axis(view, whole.shape[axis], whole.strides[axis]);
  };
  for (PyObject* item : items) {
    if (item == Py_None) {
      add_axis(view, 1, 0);
    } else if (item == Py_Ellipsis) {
      add_whole_axes(axis + rank - named);
    } else {
      (PySlice_Check(item) ? add_slice : add_position)(view, whole, axis++, item);
    }
  }
  add_whole_axes(rank);
  return chosen;
}

/// Returns `key` if it is a mask of the whole of `array`, and else null.
Array* whole_mask(const Array& array, nb::handle key) {
  Array* mask = array_of(key);
  const bool is_whole = mask != nullptr && mask->dtype == Dtype::boolean && mask->view.shape == array.view.shape;
  return is_whole && array.rank() > 0 ? mask : nullptr;
}

/// Returns how many positions along one axis `item` names, unless it is of another kind.
std::optional<std::int64_t> count_of_indices(PyObject* item) {
  if (is_position(item)) return 1;
  if (PyList_Check(item)) return PyList_GET_SIZE(item);
  if (PyArray_Check(item)) return PyArray_SIZE(as_ndarray(item));
  const Array* array = array_of(item);
  return array != nullptr ? std::optional(array->size()) : std::nullopt;
}

/// Estimates how many elements an advanced subscript picks.
std::int64_t picked_size(const Array& array, std::span<PyObject* const> items) {
  if (std::ssize(items) > array.rank()) return array.size();
  std::int64_t indices = 1, whole = 1;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (axis >= std::ssize(items) || PySlice_Check(items[axis])) {
      whole *= array.view.shape[axis];
    } else if (const std::optional<std::int64_t> count = count_of_indices(items[axis]); count && *count <= kSmallSize) {
      indices = std::max(indices, *count);
    } else {
      return array.size();
    }
  }
  return indices * whole;
}

/// Whether NumPy should run an advanced subscript. Picking a small part of a large array counts as a small operation.
bool indexes_eagerly(nb::handle self, std::span<PyObject* const> items) {
  const Array& array = checked_array(self);
  const bool has_array = std::ranges::any_of(items, [](PyObject* item) { return array_of(item) != nullptr; });
  if (array.size() > kSmallSize) {
    const std::int64_t picked = picked_size(array, items);
    if (picked > kSmallSize || must_record()) return false;
    return array.is_eager() || (has_array && runs_eagerly(items));
  }
  std::vector<PyObject*> operands(items.begin(), items.end());
  operands.push_back(self.ptr());
  return runs_eagerly(operands);
}

/// Converts a value that is to be written to `dtype`. NumPy converts what is not jute's, and so raises its errors.
Var value_to_write(nb::handle value, Dtype dtype) {
  const bool is_float = PyFloat_Check(value.ptr()) || python::traced_number_of(value) != nullptr;
  if (is_float && is_inexact(dtype)) return full({}, python::number_of(value).value_or(0), dtype);
  const nb::object array = to_array(value, dtype);
  Array& source = checked_array(array);
  const bool is_number = source.rank() == 0 && !array.is(value) && python::handle_of(value) == nullptr;
  return is_number ? full({}, python::number_of(source.computed()).value_or(0), dtype) : source.value();
}

nb::object call_operator(const char* name, const nb::tuple& arguments, Calling calling) {
  return call_numpy(nb::module_::import_("operator").attr(name), arguments, nb::dict(), calling);
}

void set_advanced(nb::handle self, nb::handle key, nb::handle value) {
  Array& array = checked_array(self);
  PyObject* const raw_key = key.ptr();
  const bool is_eager = array.is_writable && indexes_eagerly(self, items_of(raw_key));
  if (is_eager || must_write_in_memory(array)) {
    array.is_scalar = false;
    call_operator("setitem", nb::make_tuple(self, key, value), is_eager ? Calling::eagerly : Calling::on_loan);
    return;
  }
  Array* source = maybe_masked_array_of(value);
  if (Array* mask = source != nullptr && source->mask.defined() ? whole_mask(array, key) : nullptr) {
    const Recording recording;
    if (is_same_mask(mask->value(), source->mask)) {
      return array.write(where(source->mask, converted(source->value(), array.dtype), array.value()));
    }
  }
  static const nb::handle assign = python::imported("jute.numpy._indexing", "set_advanced");
  array.own_buffer().note_advanced_subscript(picked_size(array, items_of(raw_key)), [&] {
    const Recording recording;
    assign(self, key, wrap_array(converted(value_to_write(value, array.dtype), array.dtype)));
  });
}

}  // namespace

bool must_write_in_memory(Array& array) {
  if (!array.is_writable) throw ValueError("assignment destination is read-only");
  if (array.mask.defined() || !array.own_buffer().is_shared()) return false;
  if (gradient_depth() > 0) throw ValueError("inside grad, an array whose memory an ndarray shares cannot be written");
  return true;
}

nb::object get_item(nb::handle self, nb::handle key) {
  Array& array = checked_array(self);
  PyObject* const raw_key = key.ptr();
  std::optional<Chosen> chosen = choose(array.view, items_of(raw_key));
  if (!chosen) {
    if (indexes_eagerly(self, items_of(raw_key))) {
      static const nb::handle getitem = python::imported("operator", "getitem");
      return call_numpy(getitem, nb::make_tuple(self, key), nb::dict(), Calling::eagerly);
    }
    // A gradient must not see the elements outside the mask, where a function may give NaN.
    if (Array* mask = gradient_depth() == 0 ? whole_mask(array, key) : nullptr) {
      const Recording recording;
      return wrap_masked(array.value(), mask->value());
    }
    static const nb::handle select = python::imported("jute.numpy._indexing", "get_advanced");
    nb::object picked;
    array.own_buffer().note_advanced_subscript(picked_size(array, items_of(raw_key)),
                                               [&] { picked = select(self, key); });
    return picked;
  }
  array.own_buffer().note_subscript(chosen->view.shape.numel());
  if (!chosen->is_element) {
    nb::object view = wrap_view(self, std::move(chosen->view), array.dtype);
    return std::ranges::any_of(items_of(raw_key), asks_for_copy) ? view.attr("copy")() : view;
  }
  if (nb::object element = !must_record() ? array.computed_element(chosen->view.offset) : nb::object();
      element.is_valid()) {
    return wrap_scalar(std::move(element), array.dtype);
  }
  const Recording recording;
  return wrap_result(Array{.dtype = array.dtype, .view = std::move(chosen->view), .buffer = array.buffer}.value());
}

void set_item(nb::handle self, nb::handle key, nb::handle value) {
  Array& array = checked_array(self);
  PyObject* const raw_key = key.ptr();
  std::optional<Chosen> chosen = choose(array.view, items_of(raw_key));
  if (!chosen) return set_advanced(self, key, value);
  if (!array.is_writable) throw ValueError("assignment destination is read-only");
  Buffer& buffer = array.own_buffer();
  Array target{.dtype = array.dtype, .view = std::move(chosen->view), .buffer = array.buffer};
  const Array* source = array_of(value);
  // `x[key] += y` ends with this, when the view has been written already.
  if (source != nullptr && source->buffer == target.buffer && source->dtype == target.dtype &&
      source->view == target.view) {
    return;
  }
  buffer.note_subscript(target.size());
  const bool is_eager = !must_record() && target.size() <= kSmallSize &&
                        (buffer.is_eager() || (source != nullptr && source->rank() > 0 && source->is_eager()));
  if (!is_eager && !must_write_in_memory(target)) {
    const Recording recording;
    return target.write(value_to_write(value, target.dtype));
  }
  const nb::object given = source == nullptr ? nb::borrow(value) : array_of(value)->computed();
  if (is_eager) buffer.make_eager();
  const Buffer::Loan loan = buffer.lend();
  const int status =
      chosen->is_element
          ? PyArray_Pack(descr_of(target.dtype), loan.data + (target.view.offset * size_of(target.dtype)), given.ptr())
          : PyObject_SetItem(target.over(loan).ptr(), Py_Ellipsis, given.ptr());
  if (status < 0) throw nb::python_error();
}

}  // namespace jute::numpy
