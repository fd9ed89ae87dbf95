/// Operators that the user writes as C++ classes.
#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>

#include <memory>

#include "bindings/glue/api.h"
#include "bindings/glue/callback.h"
#include "ops/custom/operator_class.h"

namespace jute::python {
namespace {

using File = jit::OperatorSource::File;

/// `object` is None, an int, a float, a str, a Var, or a list of those. It must outlive the result.
OperatorArgument argument_of(nb::handle object, std::string name = {}) {
  OperatorArgument argument{.name = std::move(name)};
  if (Handle* handle = handle_of(object)) {
    argument.value = &handle->var();
  } else if (nb::isinstance<nb::int_>(object)) {
    argument.value = nb::cast<std::int64_t>(object);
  } else if (nb::isinstance<nb::float_>(object)) {
    argument.value = nb::cast<double>(object);
  } else if (nb::isinstance<nb::str>(object)) {
    argument.value = nb::cast<std::string>(object);
  } else if (!object.is_none()) {
    OperatorArgument::List items;
    for (const nb::handle item : nb::cast<nb::list>(object)) items.push_back(argument_of(item));
    argument.value = std::move(items);
  }
  return argument;
}

nb::list objects_of(std::span<const OperatorArgument> arguments) {
  const auto object_of = []<class Value>(const Value& value) -> nb::object {
    if constexpr (std::is_same_v<Value, Var*>) {
      return wrap(value->alias());
    } else if constexpr (std::is_same_v<Value, OperatorArgument::List>) {
      return objects_of(value);
    } else if constexpr (std::is_same_v<Value, std::monostate>) {
      return nb::none();
    } else {
      return nb::cast(value);
    }
  };
  nb::list objects;
  for (const OperatorArgument& argument : arguments) objects.append(std::visit(object_of, argument.value));
  return objects;
}

std::pair<std::vector<Var>, bool> call(const std::shared_ptr<OperatorClass>& definition, const nb::list& positional,
                                       const nb::dict& keywords, const nb::callable& apply) {
  OperatorArgument::List arguments;
  for (const nb::handle object : positional) arguments.push_back(argument_of(object));
  for (const auto& [name, object] : keywords) arguments.push_back(argument_of(object, nb::cast<std::string>(name)));
  const auto in_python = [held = shared_reference(apply)](const std::string& name,
                                                          std::span<const OperatorArgument> given) {
    const nb::gil_scoped_acquire gil;
    const nb::object result = nb::handle(held.get())(name, objects_of(given));
    if (const Handle* handle = handle_of(result)) return handle->var();
    throw TypeError(fmt::format("{} gave no Var", name));
  };
  auto [outputs, is_list] = call_operator(definition, arguments, in_python);
  return {std::move(outputs), is_list};
}

}  // namespace

void bind_custom_classes(Api& api) {
  nb::class_<File>(api.module, "_OperatorFile")
      .def(
          "__init__",
          [](File* self, const std::filesystem::path& path, const nb::bytes& text) {
            new (self) File{path, std::string(text.c_str(), text.size())};
          },
          "path"_a, "text"_a);
  nb::class_<OperatorClass>(api.module, "_OperatorClass")
      .def(
          "__init__",
          [](OperatorClass* self, const std::string& name, const File& header, const File& source,
             const std::vector<File>& helpers, const std::vector<std::filesystem::path>& folders, bool is_bare,
             const std::vector<std::string>& options, const std::vector<std::string>& cuda_options) {
            new (self) OperatorClass({name, header, source, helpers, folders, is_bare, options, cuda_options});
          },
          "name"_a, "header"_a, "source"_a, "helpers"_a, "folders"_a, "is_bare"_a, "options"_a, "cuda_options"_a)
      .def("call", call, "positional"_a, "keywords"_a, "apply"_a);
}

}  // namespace jute::python
