/// Turns C++ exceptions into Python's.
#pragma once

namespace jute::python {

/// Tells nanobind which Python exception each of jute's becomes. The module calls it once.
void register_exceptions();

/// Sets Python's error from the exception that is being handled. For code that nanobind does not call, such as slots.
void raise_in_python() noexcept;

}  // namespace jute::python
