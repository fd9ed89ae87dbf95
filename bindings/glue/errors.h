/// Turns C++ exceptions into Python's.
#pragma once

#include <Python.h>

namespace jute::python {

/// Tells nanobind which Python exception each of jute's becomes. The module calls it once.
void register_exceptions();

/// Sets Python's error from the exception that is being handled. For code that nanobind does not call, such as slots.
void raise_in_python() noexcept;

/// Runs a slot's body, and turns a C++ exception into Python's error.
template <class Body>
PyObject* guarded(Body body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

}  // namespace jute::python
