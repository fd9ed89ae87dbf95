#include "bindings/ndarray/numpy_calls.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "bindings/glue/handle.h"

namespace jute::numpy {
namespace {

/// Lists and tuples are searched for arrays to this depth.
constexpr int kDeepestNest = 4;

bool is_nest(nb::handle object) { return PyList_CheckExact(object.ptr()) || PyTuple_Check(object.ptr()); }

std::span<PyObject* const> items_of(nb::handle nest) {
  return {PySequence_Fast_ITEMS(nest.ptr()), static_cast<std::size_t>(PySequence_Fast_GET_SIZE(nest.ptr()))};
}

/// Returns `nest` with `change` applied to each item, or `nest` itself if that changes none.
nb::object mapped(nb::handle nest, const auto& change) {
  nb::list changed;
  bool has_changed = false;
  for (PyObject* item : items_of(nest)) {
    const nb::object result = change(item);
    has_changed |= !result.is(item);
    changed.append(result);
  }
  if (!has_changed) return nb::borrow(nest);
  if (PyList_Check(nest.ptr())) return std::move(changed);
  return nb::hasattr(nest, "_make") ? nest.attr("_make")(changed) : nb::tuple(changed);
}

bool is_computed(const Array& array) {
  const GraphLock lock;
  return array.buffer->computed_data() != nullptr;
}

/// Whether `object` is an argument such as a mode or a dtype.
bool is_option(PyObject* object) {
  return object == Py_None || PyUnicode_Check(object) || PyType_Check(object) || PyArray_DescrCheck(object);
}

/// Returns the size that two shapes broadcast to, if they do.
std::int64_t broadcast_size(const Shape& a, const Shape& b) {
  const auto from_end = [](const Shape& shape, int k) { return k <= shape.rank() ? shape[shape.rank() - k] : 1; };
  std::int64_t size = 1;
  for (int k = 1; k <= std::max(a.rank(), b.rank()); ++k)
    size *= std::max<std::int64_t>(from_end(a, k), from_end(b, k));
  return size;
}

/// What `runs_eagerly` learns of the operands.
struct Survey {
  bool is_small = true, has_axes = false, has_eager_array = false, has_eager_scalar = false;
  bool has_pending_scalar = false, has_own_array = false, has_ndarray = false;

  void add(std::span<PyObject* const> operands, std::int64_t most, int depth = 0) {
    for (PyObject* operand : operands) {
      if (const Array* array = maybe_masked_array_of(operand)) {
        add(*array, most);
      } else if (PyFloat_Check(operand) || PyLong_Check(operand)) {
        continue;
      } else if (PyArray_Check(operand)) {
        is_small &= PyArray_SIZE(as_ndarray(operand)) <= most;
        has_ndarray |= PyArray_NDIM(as_ndarray(operand)) > 0;
        has_axes |= has_ndarray;
      } else if (is_nest(operand)) {
        has_axes = true;
        is_small &= PySequence_Fast_GET_SIZE(operand) <= most;
        if (is_small && depth < kDeepestNest) add(items_of(operand), most, depth + 1);
        // A list of eager scalars is as good as an eager array.
        has_eager_array |= has_eager_scalar;
      } else if (!PyArray_IsScalar(operand, Generic) && !PyComplex_Check(operand) && !is_option(operand)) {
        has_axes = true;
        is_small &= python::handle_of(operand) == nullptr;
      }
    }
  }

  void add(const Array& array, std::int64_t most) {
    if (array.rank() > 0) {
      has_axes = has_own_array = true;
      is_small &= array.size() <= most && !array.mask.defined();
      has_eager_array |= array.buffer->prefers_eager();
    } else if (array.is_eager()) {
      has_eager_scalar = true;
    } else {
      has_pending_scalar = has_pending_scalar || !is_computed(array);
    }
  }
};

/// The arguments of one call of NumPy.
class Call {
 public:
  explicit Call(Calling calling) : calling_(calling) {}

  nb::object argument(nb::handle given, int depth = 0) {
    if (Array* array = array_of(given)) return lent(given, *array);
    if (PyArray_Check(given.ptr())) foreign_.push_back(given);
    if (!is_nest(given) || depth == kDeepestNest) return nb::borrow(given);
    return mapped(given, [&](nb::handle item) { return argument(item, depth + 1); });
  }

  /// `made` is borrowed from its only owner, if NumPy has made it for this call.
  nb::object result(nb::handle made, int depth = 0) const {
    if (is_nest(made) && depth < kDeepestNest) {
      return mapped(made, [&](nb::handle item) { return result(item, depth + 1); });
    }
    if (!PyArray_CheckExact(made.ptr())) return adopt(nb::borrow(made), true);
    if (std::ranges::any_of(foreign_, [&](nb::handle given) { return given.is(made); })) return nb::borrow(made);
    nb::object view = view_for(made);
    return view.is_valid() ? view : adopt(nb::borrow(made), calling_ == Calling::eagerly);
  }

  /// The same for the whole result, whose memory can be taken over.
  nb::object whole_result(nb::object made) const {
    const bool is_new = PyArray_CheckExact(made.ptr()) && Py_REFCNT(made.ptr()) == 1 &&
                        PyArray_CHKFLAGS(as_ndarray(made), NPY_ARRAY_OWNDATA);
    return is_new ? adopt(std::move(made), calling_ == Calling::eagerly) : result(made);
  }

 private:
  struct Lent {
    nb::handle array;
    nb::object ndarray;
    /// Where the array's Buffer lies.
    std::span<const char> memory;
  };

  nb::object lent(nb::handle given, Array& array) {
    if (calling_ != Calling::for_views && gradient_depth() > 0 && array.buffer && array.buffer->has_history()) {
      throw TypeError("this runs in NumPy, so no gradient can pass through it; use stop_gradient if none should");
    }
    if (calling_ == Calling::read_only || (array.is_scalar && calling_ != Calling::for_views)) return array.computed();
    Buffer& buffer = array.own_buffer();
    if (calling_ == Calling::eagerly && array.rank() > 0) buffer.make_eager();
    const npy_intp bytes = buffer.shape().numel() * size_of(buffer.dtype());
    Buffer::Loan loan{};
    if (calling_ == Calling::for_views && !buffer.is_eager()) {
      loan.owner = checked(PyArray_SimpleNew(1, &bytes, NPY_UINT8));
      loan.data = PyArray_BYTES(as_ndarray(loan.owner));
    } else {
      loan = buffer.lend();
    }
    return lent_.emplace_back(given, array.over(loan), std::span(loan.data, bytes)).ndarray;
  }

  /// Returns the array that stands for `made`, if that lies in an argument's memory.
  nb::object view_for(nb::handle made) const {
    for (const Lent& lent : lent_) {
      if (lent.ndarray.is(made)) return nb::borrow(lent.array);
    }
    PyArrayObject* ndarray = as_ndarray(made);
    const std::optional<Dtype> dtype = dtype_of(PyArray_DESCR(ndarray));
    for (const auto& [array, unused, memory] : lent_) {
      const auto start =
          reinterpret_cast<std::intptr_t>(PyArray_DATA(ndarray)) - reinterpret_cast<std::intptr_t>(memory.data());
      if (start < 0 || start >= std::ssize(memory) || PyArray_SIZE(ndarray) == 0) continue;
      const int bytes = dtype ? size_of(*dtype) : 0;
      if (!dtype || !is_aligned(ndarray, start, bytes) || std::ssize(memory) % bytes != 0) {
        if (calling_ == Calling::for_views) throw ValueError("jute.numpy cannot express this view");
        return dtype ? nb::object() : nb::borrow(made);
      }
      Strided view{.offset = start / bytes};
      for (int axis = 0; axis < PyArray_NDIM(ndarray); ++axis) {
        view.shape.push_back(PyArray_DIM(ndarray, axis));
        view.strides.push_back(PyArray_STRIDE(ndarray, axis) / bytes);
      }
      require_within(view, std::ssize(memory) / bytes);
      nb::object result = wrap_view(array, std::move(view), *dtype);
      array_of(result)->is_writable = PyArray_ISWRITEABLE(ndarray);
      return result;
    }
    return {};
  }

  static bool is_aligned(PyArrayObject* ndarray, std::intptr_t start, int bytes) {
    const std::span strides(PyArray_STRIDES(ndarray), PyArray_NDIM(ndarray));
    return start % bytes == 0 && std::ranges::all_of(strides, [&](npy_intp stride) { return stride % bytes == 0; });
  }

  /// NumPy's `as_strided` takes any strides.
  static void require_within(const Strided& view, std::int64_t elements) {
    std::int64_t lowest = view.offset, highest = view.offset;
    for (int axis = 0; axis < view.shape.rank(); ++axis) {
      (view.strides[axis] < 0 ? lowest : highest) += (view.shape[axis] - 1) * view.strides[axis];
    }
    if (lowest < 0 || highest >= elements) throw ValueError("the strides of this view reach outside its array");
  }

  Calling calling_;
  std::vector<Lent> lent_;
  std::vector<nb::handle> foreign_;
};

}  // namespace

bool runs_eagerly(std::span<PyObject* const> operands, std::int64_t most) {
  if (must_record()) return false;
  Survey survey;
  survey.add(operands, most);
  if (survey.has_axes)
    return survey.is_small && (survey.has_eager_array || (survey.has_ndarray && !survey.has_own_array));
  return survey.has_eager_scalar || !survey.has_pending_scalar;
}

bool applies_eagerly(std::span<PyObject* const> operands) {
  if (!runs_eagerly(operands)) return false;
  const Array* first = maybe_masked_array_of(operands.front());
  const Array* last = maybe_masked_array_of(operands.back());
  if (first == nullptr || last == nullptr || first->rank() == 0 || last->rank() == 0) return true;
  return first->size() == 0 || last->size() == 0 || broadcast_size(first->view.shape, last->view.shape) <= kSmallSize;
}

nb::object eager_operand(nb::handle operand) {
  Array* array = array_of(operand);
  if (array == nullptr) return nb::borrow(operand);
  if (array->rank() > 0) array->buffer->make_eager();
  return array->computed();
}

nb::object call_numpy(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords, Calling calling) {
  Call call(calling);
  const nb::object given = call.argument(arguments);
  const nb::dict named;
  for (const auto [name, value] : keywords) named[name] = call.argument(value);
  return call.whole_result(checked(PyObject_Call(function.ptr(), given.ptr(), named.ptr())));
}

nb::object call_eagerly(nb::handle function, std::span<PyObject* const> arguments) {
  Call call(Calling::eagerly);
  const nb::object given = checked(PyTuple_New(std::ssize(arguments)));
  for (Py_ssize_t place = 0; PyObject * argument : arguments) {
    nb::object plain = is_nest(argument) ? call.argument(argument) : eager_operand(argument);
    PyTuple_SET_ITEM(given.ptr(), place++, plain.release().ptr());
  }
  return call.whole_result(checked(PyObject_Call(function.ptr(), given.ptr(), nullptr)));
}

}  // namespace jute::numpy
