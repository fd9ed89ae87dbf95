/// What `jt.record` and `python -m jute` need of the runtime.
#include <nanobind/stl/filesystem.h>

#include <optional>
#include <system_error>

#include "bindings/api.h"
#include "runtime/cpu/kernel_store.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/kernel_loader.h"
#include "runtime/recording.h"

namespace jute::python {
namespace {

void translate(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const std::system_error& caught) {
    // OSError picks its subclass by the number.
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(caught.what()));
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(caught.code().value(), message).ptr());
  }
}

struct OpenRecording {
  explicit OpenRecording(const std::filesystem::path& manifest) : recording(manifest) {}

  std::optional<Recording> recording;
};

}  // namespace

void bind_deploying(Api& api) {
  nb::register_exception_translator(translate);
  nb::class_<OpenRecording>(api.module, "_Recording")
      .def(nb::init<const std::filesystem::path&>(), "manifest"_a)
      .def("close", [](OpenRecording& self) { self.recording.reset(); });
  api.module.def("_is_recording", is_recording)
      .def("_cpu_target", [] { return std::string(name_of(cpu_isa())); })
      .def("_host_target", [] { return std::string(name_of(jit::host_isa())); })
      .def("_thread_count", thread_count)
      .def("_cache_folder", cache::default_folder);
  api.module.attr("_version") = JUTE_VERSION;
}

}  // namespace jute::python
