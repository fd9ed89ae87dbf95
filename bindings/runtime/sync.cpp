/// Syncs, and what reports on them: `jt.stats` and `jt.explain`.
#include "runtime/sync/sync.h"

#include <cstdint>
#include <utility>

#include "bindings/glue/api.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"

namespace jute::python {
namespace {

nb::typed<nb::dict, nb::str, int> counters() {
  const GraphLock lock;
  const Stats& now = stats();
  const std::pair<const char*, std::int64_t> rows[] = {
      {"ops_recorded", now.ops_recorded},       {"kernels_launched", now.kernels_launched},
      {"graphs_launched", now.graphs_launched}, {"weights_packed", now.weights_packed},
      {"library_calls", now.library_calls},     {"library_refusals", now.library_refusals},
      {"numpy_fallbacks", now.numpy_fallbacks}, {"kernels_compiled", now.kernels_compiled},
      {"cache_hits", now.cache_hits},           {"plans_built", now.plans_built},
      {"plans_reused", now.plans_reused},       {"live_bytes", now.live_bytes},
      {"peak_bytes", now.peak_bytes},           {"live_nodes", now.live_nodes},
      {"held_nodes", now.held_nodes},           {"history_length", now.history_length}};
  nb::dict result;
  for (const auto& [name, count] : rows) result[name] = count;
  return result;
}

}  // namespace

void bind_sync(Api& api) {
  nb::class_<SavedValues>(api.module, "_SavedValues", "The values that some Vars have now, in case a step fails.")
      .def(
          "__init__", [](SavedValues* self, const HeldVars& vars) { new (self) SavedValues(held_vars("step", vars)); },
          "vars"_a)
      .def(
          "commit", [](SavedValues& self, const HeldVars& vars) { self.commit(held_vars("step", vars)); },
          "replacements"_a,
          "Syncs `replacements`, which may take the memory of the saved values only if all goes well.")
      .def("values", &SavedValues::values, "The saved values. There are none after `commit` has succeeded.");
  api.module
      .def(
          "_sync", [](const HeldVars& vars, Flag device_sync) { sync(held_vars("sync", vars), device_sync); }, "vars"_a,
          "device_sync"_a = false)
      .def("_is_computed", is_computed, "x"_a)
      .def("stats", counters, "The running counters of the process: operators, kernels, plans and bytes.")
      .def("gc", release_caches, "Returns cached memory to the system, and forgets cached plans and packed weights.")
      .def(
          "_explain",
          [](const nb::args& vars) { return explain(held_vars("explain", nb::borrow<nb::iterable>(vars))); }, "vars"_a);
  for (const char* name : {"stats", "gc"}) api.publish(name);
}

}  // namespace jute::python
