#include "bindings/glue/errors.h"

#include <nanobind/nanobind.h>

#include <exception>
#include <system_error>

#include "runtime/graph/var.h"
#include "runtime/nan_check.h"
#include "runtime/process/embedder.h"

namespace jute::python {
namespace {

namespace nb = nanobind;

void translate(const std::exception_ptr& error, void* /*payload*/) {
  // nanobind itself knows the standard classes that the others derive from.
  try {
    std::rethrow_exception(error);
  } catch (const TypeError& caught) {
    PyErr_SetString(PyExc_TypeError, caught.what());
  } catch (const FloatingPointError& caught) {
    PyErr_SetString(PyExc_FloatingPointError, caught.what());
  } catch (const Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const MemoryError& caught) {
    PyErr_SetString(PyExc_MemoryError, caught.what());
  } catch (const std::system_error& caught) {
    // OSError picks its subclass by the error number.
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(caught.what()));
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(caught.code().value(), message).ptr());
  }
}

/// A function that throws, so that code outside nanobind's dispatch can have its exceptions translated alike.
nb::handle rethrower;

}  // namespace

void register_exceptions() {
  nb::register_exception_translator(translate);
  rethrower = nb::cpp_function([] { std::rethrow_exception(std::current_exception()); }).release();
}

void raise_in_python() noexcept { PyObject_CallNoArgs(rethrower.ptr()); }

}  // namespace jute::python
