/// Mixed precision holds for the operators that a Python program calls, and not for those that they or their gradients
/// are made of. So each keeps its own working precision, and a gradient follows the dtypes that its forward pass had.
#pragma once

#include <string_view>
#include <type_traits>

#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"

namespace jute::python {
namespace detail {

/// What the rule needs to know of a call's operands.
struct Seen {
  Dtype floats = Dtype::boolean;
  bool has_scalar = false;

  void add(const Var& x) {
    if (!x.defined()) return;
    has_scalar |= x.is_scalar();
    if (!is_float(x.dtype())) return;
    // Where 16 bits are wanted, one bfloat16 operand says which.
    const bool decides =
        (mixed_precision() & kPreferHalf) != 0 && (x.dtype() == Dtype::bfloat16 || floats == Dtype::bfloat16);
    floats = decides ? Dtype::bfloat16 : promote(floats, x.dtype());
  }
  void add(const Operand& x) { x.is_number() ? void(has_scalar = true) : add(x.var()); }
  template <class Other>
  void add(const Other& /*other_argument*/) {}
};

inline Var narrowed(const Var& x, Dtype dtype) { return x.defined() && is_float(x.dtype()) ? cast(x, dtype) : x; }
template <class Other>
Other narrowed(const Other& other_argument, Dtype /*dtype*/) {
  return other_argument;
}

}  // namespace detail

/// `result`, which an operator made of `arguments`, in the dtype that mixed precision asks for. The cast fuses.
template <class... Arguments>
Var mixed_result(Work work, Var result, const Arguments&... arguments) {
  if (mixed_precision() == 0) return result;
  detail::Seen seen;
  (seen.add(arguments), ...);
  return cast(result, mixed_type(work, result.dtype(), seen.floats, seen.has_scalar));
}

/// The same for a Var that is made of no other, and stays a leaf.
inline Var mixed_leaf(Var made) {
  const Dtype dtype = mixed_type(Work::creation, made.dtype(), made.dtype(), false);
  return dtype == made.dtype() ? std::move(made) : cast(made, dtype).detached();
}

/// `op`, with its result as `mixed_result` gives it.
template <class... Arguments>
auto mixed(Work work, Var (*op)(Arguments...)) {
  return [work, op](Arguments... arguments) { return mixed_result(work, op(arguments...), arguments...); };
}

/// A matmul, a convolution or attention. Its operands are cast, so that the kernel for that dtype runs.
template <class... Arguments>
Var mixed_product(Var (*op)(Arguments...), std::type_identity_t<Arguments>... arguments) {
  if (mixed_precision() == 0) return op(arguments...);
  detail::Seen seen;
  (seen.add(arguments), ...);
  return op(detail::narrowed(arguments, mixed_type(Work::arithmetic, seen.floats, seen.floats, false))...);
}

/// `op`, called through `mixed_product`.
template <class... Arguments>
auto mixed(Var (*op)(Arguments...)) {
  return [op](Arguments... arguments) { return mixed_product(op, arguments...); };
}

/// The kind of work that the elementwise operator of this name does.
constexpr Work work_of(std::string_view name) {
  for (const std::string_view exact : {"negative", "abs", "sign", "floor", "ceil", "round", "rint", "trunc"}) {
    if (name == exact) return Work::exact;
  }
  return name == "exp" || name == "pow" ? Work::exponential : Work::arithmetic;
}

}  // namespace jute::python
