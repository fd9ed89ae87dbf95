/// Operators that the user writes: in C++ or CUDA, or in Python over ndarrays.
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>

#include <cstring>
#include <memory>

#include "bindings/glue/api.h"
#include "bindings/glue/callback.h"
#include "ops/base/checks.h"
#include "ops/core/opaque.h"
#include "ops/custom/code.h"

namespace jute::python {
namespace {

/// A reference that any thread may copy and drop, even after the interpreter has ended.
std::shared_ptr<PyObject> shared(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            Py_XDECREF(held);
          }};
}

/// nb::python_error gives its exception away when it is raised. This keeps it.
class CallbackError : public std::runtime_error {
 public:
  explicit CallbackError(const nb::python_error& error)
      : std::runtime_error("a Python callback raised an exception"),
        value_(shared(error.value())),
        traceback_(shared(error.traceback())) {}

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

std::size_t bytes_of(const Tensor& tensor) { return tensor.shape.numel() * size_of(tensor.dtype); }

/// A new ndarray for each tensor. `memory` keeps their elements alive, whatever a callback does to the list.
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

std::vector<TensorType> types_of(std::string_view op, const std::vector<Shape>& shapes,
                                 const std::vector<Dtype>& dtypes) {
  if (shapes.empty() || shapes.size() != dtypes.size()) {
    refuse(op, "there are {} shapes and {} dtypes; expected one of each for each output, and at least one output",
           shapes.size(), dtypes.size());
  }
  std::vector<TensorType> types;
  types.reserve(shapes.size());
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    types.push_back({dtypes[k], shapes[k].empty() ? Shape{1} : shapes[k]});
  }
  return types;
}

std::vector<Var> numpy_code(const std::vector<Var>& inputs, const std::vector<Shape>& shapes,
                            const std::vector<Dtype>& dtypes, const nb::callable& function) {
  const std::vector<TensorType> types = types_of("numpy_code", shapes, dtypes);
  for (const TensorType& type : types) checked_shape("numpy_code", type.shape);
  const auto run = [held = shared(function)](std::span<const Tensor> given, std::span<const Tensor> wanted) {
    const nb::gil_scoped_acquire gil;
    call_with_arrays(held.get(), given, wanted);
  };
  return on_host(inputs, types, run, "numpy_code");
}

}  // namespace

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

void bind_custom(Api& api) {
  nb::register_exception_translator(translate);
  api.internal("_numpy_code", numpy_code, "inputs"_a, "shapes"_a, "dtypes"_a, "function"_a);

  nb::class_<CodeSource>(api.module, "_CodeSource")
      .def(nb::init<std::string, std::vector<std::string>, std::string>(), "body"_a, "gradients"_a, "header"_a);
  nb::class_<CodeDefinition>(api.module, "_CodeDefinition")
      .def(nb::init<CodeSource, CodeSource, std::map<std::string, double>>(), "cpu"_a, "cuda"_a, "data"_a)
      .def_rw("options", &CodeDefinition::options);
  using Shared = std::shared_ptr<CodeDefinition>;
  api.internal("_code", [](const Shared& definition, const std::vector<Var>& inputs, const std::vector<Shape>& shapes,
                           const std::vector<Dtype>& dtypes) {
    return code(definition, inputs, types_of("code", shapes, dtypes));
  });
  api.internal("_code_over", [](const Shared& definition, const std::vector<Var>& inputs,
                                const std::vector<Var>& outputs) { return code_over(definition, inputs, outputs); });
}

}  // namespace jute::python
