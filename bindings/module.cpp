/// The extension `jute._core`.
#include "bindings/glue/api.h"
#include "bindings/glue/errors.h"

namespace jute::python {

// Defined in var/var.cpp.
nb::class_<Handle> declare_var(nb::module_& module);

// Each is defined in the file of its name.
void bind_types(Api& api);
void bind_var(Api& api);
void bind_arrays(Api& api);
void bind_embedder(Api& api);
void bind_flags(Api& api);
void bind_sync(Api& api);
void bind_gradients(Api& api);
void bind_deploying(Api& api);
void bind_profiling(Api& api);
void bind_creation(Api& api);
void bind_random(Api& api);
void bind_elementwise(Api& api);
void bind_shape(Api& api);
void bind_reduce(Api& api);
void bind_index(Api& api);
void bind_index_ranks(Api& api);
void bind_index_rearrange(Api& api);
void bind_linalg(Api& api);
void bind_nn(Api& api);
void bind_nn_windows(Api& api);
void bind_attention_nodes(Api& api);
void bind_image(Api& api);
void bind_distributed(Api& api);
void bind_custom(Api& api);
void bind_custom_classes(Api& api);
void bind_tracing(Api& api);
void bind_script(Api& api);
void bind_functions(Api& api);
void bind_external_function(Api& api);

// Defined in ndarray/module.cpp.
void bind_numpy(Api& api);

namespace {

/// Where two files bind one name, Python tries the overloads in this order.
constexpr void (*kBinders[])(Api&) = {bind_types,
                                      bind_var,
                                      bind_arrays,
                                      bind_embedder,
                                      bind_flags,
                                      bind_sync,
                                      bind_gradients,
                                      bind_deploying,
                                      bind_profiling,
                                      bind_creation,
                                      bind_random,
                                      bind_elementwise,
                                      bind_shape,
                                      bind_reduce,
                                      bind_index,
                                      bind_index_ranks,
                                      bind_index_rearrange,
                                      bind_linalg,
                                      bind_nn,
                                      bind_nn_windows,
                                      bind_attention_nodes,
                                      bind_image,
                                      bind_distributed,
                                      bind_custom,
                                      bind_custom_classes,
                                      bind_tracing,
                                      bind_script,
                                      bind_functions,
                                      bind_external_function,
                                      bind_numpy};

}  // namespace

}  // namespace jute::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace jute::python;
  module.doc() = "The compiled part of jute. Use its names through the package.";
  module.attr("__all__") = nb::list();
  // The dtypes live as long as the process, and so may any Var. nanobind would report them as leaks at exit.
  nb::set_leak_warnings(false);
  register_exceptions();

  Api api(module, declare_var(module));
  for (const auto bind : kBinders) {
    bind(api);
  }
}
