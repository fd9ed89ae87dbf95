/// The C++ side of the Python classes Var, NanoVector and DType.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bindings/jittor_rules/tagged.h"
#include "ops/index/subscript.h"
#include "runtime/process/lock.h"

namespace jute::python {

namespace nb = nanobind;
namespace jittor = jittor_rules;
using jittor::TaggedOperand, jittor::TaggedVar;

/// Python's Var. Values are immutable, so an in-place operator points the Handle at a new value, which every Python
/// reference to the Handle then sees.
class Handle {
 public:
  explicit Handle(TaggedVar&& var) : var_(std::move(var)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  const TaggedVar& var() const { return var_; }
  /// For changes that leave the value as it is: gradient flags, and lending the memory out.
  TaggedVar& var() { return var_; }

  /// Repoints the handle to `value`, gradient flags and all.
  void repoint(TaggedVar value);
  /// Repoints the handle to `value`, history included. A stopped Var stays stopped. A Var that is marked as a gradient
  /// target stays marked, and under `no_grad` becomes a new leaf. No other handle may share `value`'s gradient flag.
  void assign(TaggedVar value);
  /// Repoints the handle to `value` as a new leaf, which is stopped if this Var was, whatever `no_grad` says.
  void overwrite(const Var& value);

  /// Assigns `change(var())` under the graph's lock, so no other thread's change comes between. A one-element Var,
  /// which elsewhere yields to the other operand in type promotion, counts as a tensor here.
  void update(const auto& change) {
    const GraphLock lock;
    var_.is_scalar = false;
    assign(change(TaggedVar(var_)));
  }

  /// Makes this Var the view `base[subscripts]`, until it is assigned to as a whole.
  void make_view_of(Handle& base, std::vector<Subscript> subscripts);
  /// Whether it is a view of a Var that is still there.
  bool is_view() const;
  /// Does `self[subscripts] = value`, and the same write in each Var that this is a view of.
  void set_items(std::span<const Subscript> subscripts, const Operand& value);

  nb::object name;

 private:
  struct ViewLink;
  /// Returns `value`, stopped, paused or marked as this Var is.
  Var with_own_flags(Var value) const;

  TaggedVar var_;
  std::shared_ptr<ViewLink> link_;
};

/// Python's shape, under Jittor's name.
struct NanoVector {
  Dims sizes;
};

/// Python's dtype, such as `jt.float32`. Calling it casts.
struct DtypeObject {
  Dtype dtype;
};

/// Stands for a number while a function is traced. jute/_capture/numbers.py gives it its arithmetic.
struct TracedNumber {
  nb::object value;
  /// Its position among the numbers of the Tape that `thread` has open. It is negative once that has closed.
  int index;
  std::int64_t thread = thread_serial();

  bool is_traced() const { return index >= 0 && thread == thread_serial(); }
};

/// What the module keeps for the life of the process.
struct Globals {
  PyTypeObject* var_type = nullptr;
  PyTypeObject* vector_type = nullptr;
  PyTypeObject* traced_number_type = nullptr;
  PerDtype<nb::handle> dtypes;
  /// `flags.auto_convert_64_to_32`.
  bool narrow_arrays = true;
  bool log_silent = false;
  /// Returns the value of another front end's tensor, and no Var for any other object. Null until one is imported.
  Var (*foreign_var)(nb::handle object) = nullptr;
};

inline Globals& globals() {
  static Globals all;
  return all;
}

/// Returns null if `object` is not a Var.
inline Handle* handle_of(nb::handle object) {
  const bool is_var = PyObject_TypeCheck(object.ptr(), globals().var_type) != 0 && nb::inst_ready(object);
  return is_var ? nb::inst_ptr<Handle>(object) : nullptr;
}

/// Returns null if `object` is not a TracedNumber.
inline const TracedNumber* traced_number_of(nb::handle object) {
  const bool is_one = PyObject_TypeCheck(object.ptr(), globals().traced_number_type) != 0 && nb::inst_ready(object);
  return is_one ? nb::inst_ptr<TracedNumber>(object) : nullptr;
}

/// Returns a new Python Var, or None for an undefined `var`.
nb::object wrap(TaggedVar&& var);

/// Imports an attribute of a Python module. The reference is never released, so that a static may hold it.
nb::handle imported(const char* module, const char* name);

}  // namespace jute::python
