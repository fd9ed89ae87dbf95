/// The extension `jute._core`.
#include <exception>
#include <new>

#include "bindings/glue/api.h"
#include "runtime/nan_check.h"
#include "runtime/process/embedder.h"

namespace jute::python {

// Each is defined in the file of its name.
void bind_types(Api& api);
void bind_var(Api& api);
void bind_arrays(Api& api);
void bind_subscripts(Api& api);
void bind_runtime(Api& api);
void bind_deploying(Api& api);
void bind_cuda(Api& api);
void bind_creation(Api& api);
void bind_elementwise(Api& api);
void bind_reductions(Api& api);
void bind_movement(Api& api);
void bind_nn(Api& api);
void bind_collectives(Api& api);
void bind_windows(Api& api);
void bind_image(Api& api);
void bind_linalg(Api& api);
void bind_custom(Api& api);
void bind_profiling(Api& api);

namespace {

constexpr void (*kFamilies[])(Api&) = {
    // clang-format off
    bind_types,
    bind_var,
    bind_arrays,
    bind_subscripts,
    bind_runtime,
    bind_deploying,
    bind_cuda,
    bind_creation,
    bind_elementwise,
    bind_reductions,
    bind_movement,
    bind_nn,
    bind_collectives,
    bind_windows,
    bind_image,
    bind_linalg,
    bind_custom,
    bind_profiling,
    // clang-format on
};

void translate(const std::exception_ptr& error, void* /*payload*/) {
  // nanobind itself knows the standard classes that the others derive from.
  try {
    std::rethrow_exception(error);
  } catch (const TypeError& caught) {
    PyErr_SetString(PyExc_TypeError, caught.what());
  } catch (const FloatingPointError& caught) {
    PyErr_SetString(PyExc_FloatingPointError, caught.what());
  } catch (const Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const MemoryError& caught) {
    PyErr_SetString(PyExc_MemoryError, caught.what());
  }
}

/// A function that throws, so that code outside nanobind's dispatch can have its exceptions translated alike.
nb::handle rethrower;

}  // namespace

std::string docstring(std::string_view description, std::string_view example) {
  std::string doc(description);
  return example.empty() ? doc : doc.append("\n\n").append(example);
}

void raise_in_python() noexcept { PyObject_CallNoArgs(rethrower.ptr()); }

VarTuple tuple_of(const std::vector<Var>& vars) { return nb::borrow<VarTuple>(nb::tuple(nb::cast(vars))); }

void Api::publish(const char* name) {
  const nb::object names = module.attr("__all__");
  if (PySequence_Contains(names.ptr(), nb::str(name).ptr()) == 0) names.attr("append")(name);
}

}  // namespace jute::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace jute::python;
  module.doc() = "The compiled part of jute. Use its names through the package.";
  module.attr("__all__") = nb::list();
  // The dtypes live as long as the process, and so may any Var.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  rethrower = nb::cpp_function([] { std::rethrow_exception(std::current_exception()); }).release();

  Api api(module, declare_var(module));
  for (const auto bind : kFamilies) {
    bind(api);
  }
}
