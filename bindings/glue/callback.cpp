#include "bindings/glue/callback.h"

#include <nanobind/ndarray.h>

#include <cstring>
#include <exception>
#include <stdexcept>
#include <vector>

#include "bindings/glue/casters.h"

namespace jute::python {
namespace {

/// A Python exception that can be raised many times. nb::python_error gives its exception away at the first raise.
class CallbackError : public std::runtime_error {
 public:
  explicit CallbackError(const nb::python_error& error)
      : std::runtime_error("a Python callback raised an exception"),
        value_(shared_reference(error.value())),
        traceback_(shared_reference(error.traceback())) {}

  void raise() const {
    PyErr_Restore(Py_NewRef(Py_TYPE(value_.get())), Py_NewRef(value_.get()), Py_XNewRef(traceback_.get()));
  }

 private:
  std::shared_ptr<PyObject> value_, traceback_;
};

void translate(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const CallbackError& caught) {
    caught.raise();
  }
}

/// Returns a new ndarray for each tensor. `memory` keeps their elements alive, whatever a callback does to the list.
nb::list arrays_like(std::span<const Tensor> tensors, std::vector<nb::ndarray<>>& memory) {
  static const nb::handle zeros = imported("numpy", "zeros");
  nb::list arrays;
  for (const Tensor& tensor : tensors) {
    const nb::object array = zeros(std::vector(tensor.shape.begin(), tensor.shape.end()), name_of(tensor.dtype));
    memory.push_back(nb::cast<nb::ndarray<>>(array));
    arrays.append(array);
  }
  return arrays;
}

}  // namespace

std::shared_ptr<PyObject> shared_reference(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            Py_XDECREF(held);
          }};
}

void call_with_arrays(nb::handle function, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  try {
    std::vector<nb::ndarray<>> given, wanted;
    const nb::list input_arrays = arrays_like(inputs, given), output_arrays = arrays_like(outputs, wanted);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (bytes_of(inputs[k]) > 0) std::memcpy(given[k].data(), inputs[k].data, bytes_of(inputs[k]));
    }
    function(input_arrays, output_arrays);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (bytes_of(outputs[k]) > 0) std::memcpy(outputs[k].data, wanted[k].data(), bytes_of(outputs[k]));
    }
  } catch (const nb::python_error& error) {
    throw CallbackError(error);
  }
}

void register_callback_errors() { nb::register_exception_translator(translate); }

}  // namespace jute::python
