/// Python as the runtime's Embedder: call sites, warnings, the GIL and Ctrl-C.
#include "runtime/process/embedder.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <new>

#include "bindings/glue/api.h"
#include "runtime/process/lock.h"

namespace jute::python {
namespace {

struct UserFrame {
  nb::object file;
  int line = 0;
  /// The frame's `stacklevel`, as `warnings.warn` counts.
  int level = 1;
};

/// Returns the innermost Python frame outside the jute package.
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

/// Python ends a daemon thread that asks for the GIL during shutdown, by an unwinding that jute's destructors cannot
/// survive. Such a thread stops here for good instead.
void end_wait(void* token) {
  struct Parking {
    bool is_unwinding = true;
    ~Parking() {
      while (is_unwinding) pause();
    }
  } parking;
  if (token != nullptr) PyEval_RestoreThread(static_cast<PyThreadState*>(token));
  parking.is_unwinding = false;
}

/// Whether Ctrl-C was pressed, and Python's default handler is in place. A program's own handler might not want to
/// stop, and cannot run in the middle of a Plan, so it runs once the Plan is done.
bool is_interrupted() {
  if (syscall(SYS_gettid) != getpid()) return false;  // Only the main thread handles signals.
  const nb::gil_scoped_acquire gil;
  const nb::module_ signal = nb::module_::import_("_signal");
  return signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler")) && PyOS_InterruptOccurred() != 0;
}

/// Takes the graph's lock at exit and never releases it, so that other threads block on it. It also waits for a
/// compile to end, since exiting destroys what the compiler uses.
void park_other_threads() {
  alignas(GraphLock) static std::byte room[sizeof(GraphLock)];
  new (room) GraphLock;
  const CompilerLock idle;
}

}  // namespace

void bind_embedder(Api& api) {
  api.module.def("_call_site", call_site);
  embedder() = {.call_site = call_site,
                .warn = warn,
                .begin_wait = begin_wait,
                .end_wait = end_wait,
                .is_interrupted = is_interrupted};
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(park_other_threads));
}

}  // namespace jute::python
