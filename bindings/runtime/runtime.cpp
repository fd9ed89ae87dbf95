/// Python as the runtime's host, and the runtime's own calls: flags, counters, syncs and gradients.
#include <fmt/core.h>

#include <csignal>

#include "bindings/glue/api.h"
#include "bindings/glue/cuda.h"
#include "ops/base/promotion.h"
#include "ops/core/grad.h"
#include "runtime/devices.h"
#include "runtime/graph/gradient.h"
#include "runtime/process/embedder.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"
#include "runtime/sync/sync.h"

namespace jute::python {
namespace {

struct UserFrame {
  nb::object file;
  int line = 0;
  /// As `warnings.warn` counts it.
  int level = 1;
};

/// The innermost frame that is not the package's.
UserFrame user_frame() {
  static const nb::handle package_folder = nb::str("{}/").format(imported("jute", "__path__")[0]).release();
  UserFrame found;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); frame.is_valid(); ++found.level) {
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
    PyObject* file = reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename;
    if (PyUnicode_Tailmatch(file, package_folder.ptr(), 0, PY_SSIZE_T_MAX, -1) == 0) {
      return {nb::borrow(file), PyFrame_GetLineNumber(raw), found.level};
    }
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
  }
  return found;
}

std::string call_site() {
  const nb::gil_scoped_acquire gil;
  const UserFrame frame = user_frame();
  if (!frame.file.is_valid()) return "";
  const auto path = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(frame.file.ptr(), "utf-8", "backslashreplace"));
  if (!path.is_valid()) throw nb::python_error();
  return fmt::format("{}:{}", path.c_str(), frame.line);
}

void warn(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  if (globals().log_silent) return;
  if (PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), user_frame().level) != 0) throw nb::python_error();
}

void* begin_wait() { return PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr; }

void end_wait(void* token) {
  if (token != nullptr) PyEval_RestoreThread(static_cast<PyThreadState*>(token));
}

/// A handler of the program's own might not want to stop, and cannot run in the middle of a Plan. It runs after it.
bool is_interrupted() {
  const nb::gil_scoped_acquire gil;
  const nb::module_ signal = nb::module_::import_("_signal");
  return signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler")) && PyOS_InterruptOccurred() != 0;
}

/// Python ends a daemon thread that asks for the GIL during its shutdown, and no destructor of ours can be unwound that
/// way. So the exiting thread keeps the graph's lock, and the others stay waiting for it.
void park_other_threads() {
  alignas(GraphLock) static std::byte room[sizeof(GraphLock)];
  new (room) GraphLock;
}

class PythonGradient final : public CustomGradient {
 public:
  explicit PythonGradient(nb::callable rule) : rule_(std::move(rule)) {}
  PythonGradient(const PythonGradient&) = delete;
  PythonGradient& operator=(const PythonGradient&) = delete;
  ~PythonGradient() override {
    const nb::gil_scoped_acquire gil;
    rule_.reset();
  }

  std::vector<Var> gradients(std::span<const Var> upstream) override {
    const nb::gil_scoped_acquire gil;
    std::vector<Var> results;
    for (const nb::handle item : rule_(std::vector(upstream.begin(), upstream.end()))) {
      results.push_back(item.is_none() ? Var() : nb::cast<const Handle&>(item).var());
    }
    return results;
  }

 private:
  nb::callable rule_;
};

struct FlagsObject {};

void bind_switch(nb::class_<FlagsObject>& type, const char* name, bool& (*place)(), const char* doc) {
  type.def_prop_rw(
      name, [place](const FlagsObject& /*self*/) { return static_cast<int>(place()); },
      [place](FlagsObject& /*self*/, int value) { place() = value != 0; }, doc);
}

void bind_flags(Api& api) {
  nb::class_<FlagsObject> type(api.module, "Flags", "The switches of the process. An unknown name is refused.");
  bind_switch(type, "no_grad", no_grad, "This thread records no history, and its new Vars are stopped.");
  bind_switch(
      type, "lazy_execution", []() -> bool& { return flags().lazy_execution; },
      "At 0, every operator runs at its call.");
  bind_switch(type, "no_fuse", []() -> bool& { return flags().no_fuse; }, "Every operator gets a kernel of its own.");
  bind_switch(
      type, "forbid_compile", []() -> bool& { return flags().forbid_compile; },
      "A kernel that is in no cache is an error.");
  bind_switch(
      type, "dump_stages", []() -> bool& { return flags().dump_stages; },
      "Each new plan is printed to stderr, from Program to source.");
  bind_switch(
      type, "check_nan", []() -> bool& { return flags().check_nan; },
      "Every operator runs at its call, and the first that makes a NaN raises FloatingPointError.");
  bind_switch(
      type, "auto_convert_64_to_32", []() -> bool& { return globals().narrow_arrays; },
      "At 0, `jt.array` keeps an ndarray's 64-bit dtype.");
  bind_switch(type, "log_silent", []() -> bool& { return globals().log_silent; }, "jute gives no warnings.");
  type.def_prop_rw(
      "vector_lanes", [](const FlagsObject& /*self*/) { return flags().vector_lanes; },
      [](FlagsObject& /*self*/, int lanes) {
        if (lanes != 0 && lanes != 4 && lanes != 8 && lanes != 16) {
          throw ValueError(fmt::format("vector_lanes is {}; expected 4, 8, 16, or 0 for the machine's own", lanes));
        }
        flags().vector_lanes = lanes;
      },
      "4, 8 or 16 runs the schedule of that width on any machine. 0 is the machine's own.");
  type.def_prop_rw(
      "use_cuda", [](const FlagsObject& /*self*/) { return static_cast<int>(flags().use_cuda); },
      [](FlagsObject& /*self*/, int wanted) {
        if (wanted != 0) note_package_folders();
        set_use_cuda(wanted != 0);
      },
      "Programs run on the GPU. Without one, setting it raises and says what is missing.");
  type.def_prop_rw(
      "device_id", [](const FlagsObject& /*self*/) { return flags().device_id; },
      [](FlagsObject& /*self*/, int device_id) { set_device_id(device_id); }, "Which GPU `use_cuda` means, from 0.");
  bind_switch(
      type, "use_tensorcore", []() -> bool& { return flags().use_tensorcore; },
      "float32 matmuls and convolutions on a GPU may round their operands to TF32.");
  type.def_prop_rw(
      "amp_reg", [](const FlagsObject& /*self*/) { return mixed_precision(); },
      [](FlagsObject& /*self*/, int bits) {
        if (bits < 0 || bits > 63) throw ValueError(fmt::format("amp_reg is {}; expected 0 to 63", bits));
        mixed_precision() = bits;
      },
      "Mixed precision, as bits. 1: float results are float32. 2: they have 16 bits. 4: reductions obey too. 8: so do "
      "`exp` and `**`. 16: so do `array` and random Vars.");
  api.module.attr("flags") = FlagsObject{};
  api.publish("flags");
}

nb::typed<nb::dict, nb::str, int> counters() {
  const GraphLock lock;
  const Stats& now = stats();
  const std::pair<const char*, std::int64_t> rows[] = {
      {"ops_recorded", now.ops_recorded},       {"kernels_launched", now.kernels_launched},
      {"graphs_launched", now.graphs_launched}, {"kernels_compiled", now.kernels_compiled},
      {"cache_hits", now.cache_hits},           {"plans_built", now.plans_built},
      {"plans_reused", now.plans_reused},       {"live_bytes", now.live_bytes},
      {"peak_bytes", now.peak_bytes},           {"live_nodes", now.live_nodes},
      {"held_nodes", now.held_nodes},           {"history_length", now.history_length}};
  nb::dict result;
  for (const auto& [name, count] : rows) result[name] = count;
  return result;
}

/// Only a Var that the caller holds can be meant: one made from a list here could have no gradient and no kernel.
std::vector<Var> held_vars(std::string_view op, const nb::iterable& items) {
  std::vector<Var> vars;
  for (const nb::handle item : items) {
    const Handle* handle = handle_of(item);
    if (handle == nullptr) {
      throw TypeError(fmt::format("{}: expected Vars, but one is {}", op, nb::inst_name(item).c_str()));
    }
    vars.push_back(handle->var());
  }
  return vars;
}

using HeldVars = nb::typed<nb::iterable, Handle>;

void bind_gradients(Api& api) {
  api.function(
      "grad",
      [](const Handle& loss, const Handle& target, Flag retain_graph) {
        return grad(loss.var(), target.var(), retain_graph).alias();
      },
      "loss"_a, "targets"_a, "retain_graph"_a = true,
      "Records the gradient of the sum of `loss`. It is an ordinary pending Var, so it fuses and has a gradient of its "
      "own. A target that is stopped or out of reach gets zeros, and a warning.");
  api.function(
      "grad",
      [](const Handle& loss, const HeldVars& targets, Flag retain_graph) {
        return grad(loss.var(), held_vars("grad", targets), retain_graph);
      },
      "loss"_a, "targets"_a, "retain_graph"_a = true, "The same for several targets.");
  api.internal(
      "_with_custom_gradient",
      [](const std::vector<Var>& inputs, const std::vector<Var>& outputs, const nb::callable& rule) {
        return with_custom_gradient(inputs, outputs, std::make_shared<PythonGradient>(rule));
      },
      "inputs"_a, "outputs"_a, "rule"_a);
}

}  // namespace

void bind_runtime(Api& api) {
  host() = {.call_site = call_site,
            .warn = warn,
            .begin_wait = begin_wait,
            .end_wait = end_wait,
            .is_interrupted = is_interrupted};
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(park_other_threads));
  bind_flags(api);
  bind_gradients(api);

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
      .def("gc", release_caches, "Returns cached memory to the system, and forgets cached plans.")
      .def(
          "_explain",
          [](const nb::args& vars) { return explain(held_vars("explain", nb::borrow<nb::iterable>(vars))); }, "vars"_a);
  for (const char* name : {"stats", "gc"}) api.publish(name);
}

}  // namespace jute::python
