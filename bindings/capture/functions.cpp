/// Writing and loading exported functions, for jute/_capture/exporting.py.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "bindings/capture/tensors.h"
#include "bindings/glue/api.h"
#include "bindings/glue/cuda.h"
#include "runtime/capture/exporting.h"
#include "runtime/capture/function.h"

namespace jute::python {
namespace {

/// Returns the Var in each tensor's cell.
std::vector<Var> cells_of(const nb::list& tensors) {
  const GraphLock lock;
  std::vector<Var> vars;
  for (const nb::handle tensor : tensors) {
    const Var* cell = FrontEndTensor(tensor).cell;
    ensure(cell != nullptr, "Python passes only tensors");
    vars.push_back(*cell);
  }
  return vars;
}

/// The traced call, its arguments, `reads`, `writes` and the note.
using Example = std::tuple<std::shared_ptr<TracedCall>, nb::list, std::vector<int>, std::vector<int>, std::string>;

void write(const std::filesystem::path& path, const std::vector<Example>& examples, const nb::list& stored,
           std::vector<std::string> targets) {
  note_package_folders();
  std::vector<ExampleCall> calls;
  for (const auto& [call, arguments, reads, writes, note] : examples) {
    ExampleCall& added = calls.emplace_back(ExampleCall{&call->replay.trace(), {}, reads, writes, note});
    for (const Var& argument : cells_of(arguments)) added.arguments.push_back({argument.dtype(), argument.shape()});
  }
  export_function(path, calls, cells_of(stored), std::move(targets));
}

}  // namespace

void bind_functions(Api& api) {
  api.module.def("_write_function", write, "path"_a, "examples"_a, "stored"_a, "targets"_a);
  nb::class_<Function>(api.module, "_Function")
      .def(
          "__init__",
          [](Function* self, const std::filesystem::path& path) { new (self) Function(load_function(path)); }, "path"_a)
      .def_prop_ro("notes",
                   [](const Function& self) {
                     std::vector<std::string> notes;
                     for (const Function::Signature& signature : self.signatures()) notes.push_back(signature.note);
                     return notes;
                   })
      .def(
          "call",
          [](const Function& self, std::size_t signature, const nb::list& arguments) {
            return self.call(signature, cells_of(arguments));
          },
          "signature"_a, "arguments"_a)
      .def("reset", &Function::reset);
}

}  // namespace jute::python
