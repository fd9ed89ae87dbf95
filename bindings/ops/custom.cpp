/// Operators that the user writes: in C++ or CUDA, or in Python over ndarrays.
#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>

#include <memory>

#include "bindings/glue/api.h"
#include "bindings/glue/callback.h"
#include "ops/base/checks.h"
#include "ops/core/opaque.h"
#include "ops/custom/code.h"

namespace jute::python {
namespace {

std::vector<TensorType> types_of(std::string_view op, const std::vector<Shape>& shapes,
                                 const std::vector<Dtype>& dtypes) {
  if (shapes.empty() || shapes.size() != dtypes.size()) {
    refuse(op, "there are {} shapes and {} dtypes; expected one of each for each output, and at least one output",
           shapes.size(), dtypes.size());
  }
  std::vector<TensorType> types;
  types.reserve(shapes.size());
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    types.push_back({dtypes[k], jittor::with_an_axis(shapes[k])});
  }
  return types;
}

std::vector<Var> numpy_code(const std::vector<Var>& inputs, const std::vector<Shape>& shapes,
                            const std::vector<Dtype>& dtypes, const nb::callable& function) {
  const std::vector<TensorType> types = types_of("numpy_code", shapes, dtypes);
  for (const TensorType& type : types) checked_shape("numpy_code", type.shape);
  const auto run = [held = shared_reference(function)](std::span<const Tensor> given, std::span<const Tensor> wanted) {
    const nb::gil_scoped_acquire gil;
    call_with_arrays(held.get(), given, wanted);
  };
  return on_host(inputs, types, run, "numpy_code");
}

std::vector<Var*> vars_of(const std::vector<Handle*>& handles) {
  std::vector<Var*> vars;
  vars.reserve(handles.size());
  for (Handle* handle : handles) vars.push_back(&handle->var());
  return vars;
}

}  // namespace

void bind_custom(Api& api) {
  register_callback_errors();
  api.internal("_numpy_code", numpy_code, "inputs"_a, "shapes"_a, "dtypes"_a, "function"_a);

  nb::class_<CodeSource>(api.module, "_CodeSource")
      .def(nb::init<std::string, std::vector<std::string>, std::string, std::vector<std::string>>(), "body"_a,
           "gradients"_a, "header"_a, "options"_a);
  nb::class_<CodeDefinition>(api.module, "_CodeDefinition")
      .def(nb::init<CodeSource, CodeSource, std::map<std::string, double>>(), "cpu"_a, "cuda"_a, "data"_a)
      .def_rw("options", &CodeDefinition::options);
  using Shared = std::shared_ptr<CodeDefinition>;
  api.internal("_code", [](const Shared& definition, const std::vector<Handle*>& inputs,
                           const std::vector<Shape>& shapes, const std::vector<Dtype>& dtypes) {
    return code_in_place(definition, vars_of(inputs), types_of("code", shapes, dtypes));
  });
  api.internal("_code_over",
               [](const Shared& definition, const std::vector<Handle*>& inputs, const std::vector<Handle*>& outputs) {
                 return code_over_in_place(definition, vars_of(inputs), vars_of(outputs));
               });
  api.internal("_share_a_value", [](const Var& a, const Var& b) { return a.node() == b.node(); });
  api.module.def("_take_value", [](Handle& self, const Var& value) { take_value(self.var(), value); });
}

}  // namespace jute::python
