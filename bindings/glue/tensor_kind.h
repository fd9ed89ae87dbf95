/// What capture needs to know of each front end's tensors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bindings/glue/handle.h"

namespace jute::python {

/// Words that are equal for tensors which every operator treats alike.
using Description = SmallVector<std::int64_t, 16>;

/// A tensor of a front end is a view of a "cell": a Var that writes repoint. Use all of this under the graph's lock.
class TensorKind {
 public:
  virtual ~TensorKind() = default;

  /// Returns null for an object of any other kind.
  virtual Var* cell_of(nb::handle object) const = 0;
  /// Describes all that `object` is besides the Var in its cell.
  virtual void describe(nb::handle object, Description& words) const = 0;
  /// Returns a new tensor that has `value` in its cell, and that `describe` gives `words` for.
  virtual nb::object make(Var value, std::span<const std::int64_t> words) const = 0;
  /// Does to `object` what a write to all of it does.
  virtual void repoint(nb::handle object, Var value, std::span<const std::int64_t> words) const = 0;
  /// Whether a write to `object` also reaches a tensor that has another cell.
  virtual bool writes_through(nb::handle /*object*/) const { return false; }
};

/// jt.Var's is the first. Another front end adds its own when it is imported.
std::vector<const TensorKind*>& tensor_kinds();

}  // namespace jute::python
