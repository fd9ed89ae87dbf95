/// NumPy's elementwise functions, as calls of the operators in ops/.
#pragma once

#include <span>
#include <vector>

#include "bindings/ndarray/array.h"

namespace jute::numpy {

/// One of NumPy's ufuncs that has one result. NumPy says which dtypes it computes in, so its rules of promotion and its
/// errors are not written again here.
class Elementwise {
 public:
  /// `kernel` is the name of an operator of ops/core/elementwise_table.h, or a function of arrays of those dtypes.
  Elementwise(nb::object ufunc, nb::handle kernel);

  const nb::object& ufunc() const { return ufunc_; }

  /// Records the function. Returns nothing if jute lacks a dtype that it needs.
  nb::object record(std::span<PyObject* const> operands);
  /// Records `target = function(target, operand)`, with NumPy's checks. Returns false if jute lacks a dtype.
  bool record_in_place(nb::handle target, nb::handle operand);

 private:
  class Input;
  /// The dtypes of NumPy's inner loop.
  struct Loop {
    bool is_resolved = false, is_supported = false;
    Dtype operands[2] = {}, result = {};
  };

  const Loop& loop_for(std::span<const Input> inputs);
  /// Sets `mask` if the result is one under that mask. Returns no Var if jute lacks a dtype.
  Var value_of(std::span<PyObject* const> operands, Var& mask);

  nb::object ufunc_, composed_;
  Var (*unary_)(const Var&) = nullptr;
  Var (*binary_)(const Operand&, const Operand&) = nullptr;
  /// By the operands' types.
  std::vector<Loop> loops_;
};

/// Whether two masks are one Var, or are yet to be computed in the same way, as in `x[x > 0] = f(x[x > 0])`.
bool is_same_mask(const Var& a, const Var& b);

/// Returns `value` as the array `value[mask]`, without finding its size.
nb::object wrap_masked(Var value, Var mask);

}  // namespace jute::numpy
