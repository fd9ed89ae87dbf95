/// The measurements and launch summaries that the Python profiler and `jt.explain` present.
#include <fmt/core.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "bindings/glue/api.h"
#include "runtime/sync/profiler.h"

namespace jute::python {
namespace {

std::string text_of(const TensorType& type) { return fmt::format("{}{}", name_of(type.dtype), to_string(type.shape)); }

using Values = std::vector<std::pair<std::int64_t, std::string>>;

Values listed(const std::vector<StepSummary::Value>& values) {
  Values list;
  for (const auto& [id, type] : values) list.emplace_back(id, text_of(type));
  return list;
}

auto outline_of(const std::vector<Var>& vars) {
  std::vector<std::tuple<std::string, Values, Values>> works;
  for (const StepSummary& work : outline(vars)) works.emplace_back(work.name, listed(work.reads), listed(work.writes));
  return works;
}

nb::list stop() {
  nb::list events;
  for (const ProfileEvent& event : stop_profile()) {
    events.append(nb::make_tuple(event.name, text_of(event.type), event.site, event.mark, event.start_ns,
                                 event.duration_ns, event.bytes_read, event.bytes_written, event.operations));
  }
  return events;
}

}  // namespace

void bind_profiling(Api& api) {
  api.module.def("_outline", outline_of)
      .def("_id_of", id_of)
      .def("_start_profile", start_profile)
      .def("_stop_profile", stop)
      .def("_set_profile_mark", set_profile_mark)
      .def("_memory_peak", [] {
        const auto [by_site, intermediates, total] = memory_peak();
        return std::tuple(by_site, intermediates, total);
      });
  const auto get = [](nb::handle /*flags*/) { return is_watching_memory() ? 1 : 0; };
  const auto set = [](nb::handle /*flags*/, int on) { watch_memory(on != 0); };
  api.module.attr("Flags").attr("profile_memory_enable") = imported("builtins", "property")(
      nb::cpp_function(get), nb::cpp_function(set), nb::none(),
      "Notes which lines hold memory when most is in use, for `get_max_memory_treemap`.");
}

}  // namespace jute::python
