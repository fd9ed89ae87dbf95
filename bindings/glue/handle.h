/// The C++ side of the Python classes Var, NanoVector and DType.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ops/index/subscript.h"
#include "runtime/process/lock.h"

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

  /// Takes `value` with its history, but stays stopped if it was. A Var that is marked as a target stays so, and under
  /// `no_grad` becomes a new leaf. No other handle may share `value`'s flag.
  void assign(Var value);
  /// Takes `value` as a new leaf, which is stopped if this one was, whatever `no_grad` says.
  void overwrite(const Var& value);

  /// Assigns `change(var())`, which no other thread's change can come between. The Var keeps its dtype as firmly as
  /// any, even if it would yield to the other operand elsewhere.
  void update(const auto& change) {
    const GraphLock lock;
    var_.set_scalar(false);
    assign(change(Var(var_)));
  }

  /// Notes that this is the view `base[subscripts]`, until it is assigned to as a whole.
  void descend_from(Handle& base, std::vector<Subscript> subscripts);
  /// `self[subscripts] = value`, here and in each Var that this is a view of.
  void set_items(std::span<const Subscript> subscripts, const Operand& value);

  nb::object name;

 private:
  struct Lineage;
  void repoint(Var value);
  /// `value`, stopped, paused or marked as this Var is.
  Var with_own_flags(Var value) const;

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
