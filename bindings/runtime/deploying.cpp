/// Manifests for `jt.record`, and the facts about the installation that `python -m jute` prints.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <optional>

#include "bindings/glue/api.h"
#include "bindings/glue/cuda.h"
#include "runtime/installation.h"
#include "runtime/sync/manifest_writer.h"

namespace jute::python {
namespace {

/// Python closes a manifest by a call, since it cannot promise when a destructor runs.
struct OpenRecording {
  explicit OpenRecording(const std::filesystem::path& manifest) : recording(manifest) {}

  std::optional<ManifestWriter> recording;
};

}  // namespace

void bind_deploying(Api& api) {
  nb::class_<OpenRecording>(api.module, "_Recording")
      .def(nb::init<const std::filesystem::path&>(), "manifest"_a)
      .def("close", [](OpenRecording& self) { self.recording.reset(); });
  nb::class_<Installation>(api.module, "_Installation")
      .def_ro("cpu_target", &Installation::cpu_target)
      .def_ro("host_target", &Installation::host_target)
      .def_ro("threads", &Installation::threads)
      .def_ro("cache_folder", &Installation::cache_folder)
      .def_ro("gpus", &Installation::gpus)
      .def_ro("library_problems", &Installation::library_problems);
  api.module.def("_is_recording", is_writing_manifests).def("_inspect_installation", [] {
    note_package_folders();
    return inspect_installation();
  });
  api.module.attr("_version") = JUTE_VERSION;
}

}  // namespace jute::python
