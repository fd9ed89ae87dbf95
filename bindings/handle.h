/// The C++ side of the Python classes Var, NanoVector and DType.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "ops/operand.h"

namespace jute::python {

namespace nb = nanobind;

/// Python's Var. Every Python reference to it sees what "in place" does, which is to repoint it.
class Handle {
 public:
  explicit Handle(Var var) : var_(std::move(var)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  const Var& var() const { return var_; }
  /// For changes that leave the value as it is: gradient flags and loans.
  Var& var() { return var_; }

  /// Takes `value` with its history, but stays stopped if it was. No other handle may share `value`'s flag.
  void assign(Var value);
  /// Takes `value` as a new leaf, which is stopped if this one was, whatever `no_grad` says.
  void overwrite(const Var& value);

  /// Notes that this is `parent[row]`, so that `assign_row` reaches the parent.
  void descend_from(Handle& parent, std::int64_t row);
  /// `self[row] = value`, also in each Var that this is a row of, unless it has been repointed since.
  void assign_row(std::int64_t row, const Operand& value);

  nb::object name;

 private:
  struct Lineage;
  void repoint(Var value);

  Var var_;
  std::shared_ptr<Lineage> lineage_;
};

struct NanoVector {
  Dims sizes;
};

/// There is one for each dtype. Calling it casts.
struct DtypeObject {
  Dtype dtype;
};

/// What the module keeps for the life of the process.
struct Globals {
  PyTypeObject* var_type = nullptr;
  PyTypeObject* vector_type = nullptr;
  nb::handle dtypes[kDtypeCount];
  bool narrow_arrays = true;
  bool log_silent = false;
};

inline Globals& globals() {
  static Globals all;
  return all;
}

/// Null if `object` is not a Var.
inline Handle* handle_of(nb::handle object) {
  const bool is_var = PyObject_TypeCheck(object.ptr(), globals().var_type) != 0 && nb::inst_ready(object);
  return is_var ? nb::inst_ptr<Handle>(object) : nullptr;
}

/// A new Python Var, or None for no Var.
nb::object wrap(Var var);

/// An attribute of a Python module. It is never released, so that a static may hold it.
nb::handle imported(const char* module, const char* name);

}  // namespace jute::python
