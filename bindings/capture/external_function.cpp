/// Functions on another framework's tensors, which are given by their addresses. jute/_torch/ uses them.
#include "runtime/capture/external_function.h"

#include <nanobind/stl/tuple.h>

#include <tuple>

#include "bindings/glue/api.h"
#include "bindings/glue/cuda.h"
#include "runtime/cuda/device.h"
#include "runtime/device/packed_weights.h"
#include "runtime/process/thread_pool.h"

namespace jute::python {
namespace {

/// A GPU's ordinal, or none for the host.
using Gpu = std::optional<int>;

Place place_of(Gpu gpu) { return gpu ? Place{DeviceKind::cuda, *gpu} : kHost; }

using Memory = ExternalFunction::Memory;

void* address_in(nb::handle number) { return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(number)); }

void record(ExternalFunction* self, const nb::callable& body,
            const std::vector<std::tuple<Dtype, std::vector<std::int64_t>, Gpu>>& inputs, Gpu gpu) {
  std::vector<ExternalFunction::Input> types;
  types.reserve(inputs.size());
  for (const auto& [dtype, sizes, lies_on] : inputs) types.push_back({{dtype, Shape(sizes)}, place_of(lies_on)});
  const auto call = [&](const std::vector<Var>& vars) {
    return held_vars("a function's result", nb::borrow<nb::iterable>(body(*tuple_of(vars))));
  };
  new (self) ExternalFunction(std::move(types), call, place_of(gpu));
}

void run(const ExternalFunction& function, const nb::list& inputs, const nb::list& outputs,
         ExternalFunction::Precision precision) {
  std::vector<Memory> given;
  given.reserve(inputs.size());
  for (const nb::handle input : inputs) {
    given.push_back(PyLong_Check(input.ptr()) ? Memory{address_in(input)} : nb::cast<Memory>(input));
  }
  std::vector<void*> wanted;
  for (const nb::handle output : outputs) wanted.push_back(address_in(output));
  function(given, wanted, precision);
}

void run_on_cpu(const ExternalFunction& self, const nb::list& inputs, const nb::list& outputs, std::uintptr_t openmp,
                int threads) {
  std::optional<OpenMpTeam> team;
  if (openmp != 0) team.emplace(reinterpret_cast<OpenMpTeam::Parallel>(openmp), threads);
  run(self, inputs, outputs, {});
}

void run_on_gpu(const ExternalFunction& self, const nb::list& inputs, const nb::list& outputs, std::uintptr_t stream,
                bool tf32_products, bool tf32_convolutions) {
  as_if_on_stream(self.place(), stream, [&] { run(self, inputs, outputs, {tf32_products, tf32_convolutions}); });
}

}  // namespace

void bind_external_function(Api& api) {
  nb::class_<Memory>(api.module, "_FrozenWeight",
                     "Takes the place of an address, and keeps the weight's packed copies.")
      .def(
          "__init__",
          [](Memory* self, const nb::int_& address) { new (self) Memory{address_in(address), frozen_forms()}; },
          "address"_a);
  nb::class_<ExternalFunction>(api.module, "_ExternalFunction")
      .def("__init__", record, "body"_a, "inputs"_a, "gpu"_a.none(), "Each input is a dtype, a shape and a GPU.")
      .def_prop_ro("gives_verdict", &ExternalFunction::gives_verdict)
      .def("run_on_cpu", run_on_cpu, "inputs"_a, "outputs"_a, "openmp"_a, "threads"_a,
           "`openmp` is the address of `GOMP_parallel`, or 0 for jute's own threads.")
      .def("run_on_gpu", run_on_gpu, "inputs"_a, "outputs"_a, "stream"_a, "tf32_products"_a, "tf32_convolutions"_a);
  api.module.def(
      "_natural_inner_axes", [](const HeldVars& vars) { return natural_inner_axes(held_vars("layout", vars)); },
      "vars"_a);
  api.module.def(
      "_open_gpu",
      [](int gpu) {
        note_package_folders();
        cuda::require_usable(cuda::device(gpu));
      },
      "gpu"_a, "Raises unless Programs can run there.");
}

}  // namespace jute::python
