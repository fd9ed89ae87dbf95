#include "bindings/glue/api.h"

namespace jute::python {

std::string docstring(std::string_view description, std::string_view example) {
  std::string doc(description);
  return example.empty() ? doc : doc.append("\n\n").append(example);
}

VarTuple tuple_of(const std::vector<Var>& vars) { return nb::borrow<VarTuple>(nb::tuple(nb::cast(vars))); }

void Api::publish(const char* name) {
  const nb::object names = module.attr("__all__");
  if (PySequence_Contains(names.ptr(), nb::str(name).ptr()) == 0) names.attr("append")(name);
}

}  // namespace jute::python
