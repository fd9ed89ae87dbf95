/// Applies mixed precision to the operators that a Python program calls.
///
/// The operators that those, or their gradients, are composed of are left alone. So each operator keeps its own working
/// precision, and a gradient follows the dtypes that its forward pass had.
#pragma once

#include <cstdint>
#include <type_traits>

#include "bindings/jittor_rules/tagged.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"

namespace jute::jittor_rules {

/// The bits of `mixed_precision()`.
enum MixedPrecision : std::uint8_t {
  kPreferFloat32 = 1,
  /// float16, or bfloat16 if an operand is bfloat16.
  kPreferHalf = 2,
  kReductionsToo = 4,
  kExponentialsToo = 8,
  kCreationToo = 16,
};

/// The process-wide setting, which Jittor calls `amp_reg`.
inline int& mixed_precision() {
  static constinit int bits = 0;
  return bits;
}

/// How mixed precision classes an operator. `exact` ones, such as `abs`, never round and are left alone.
enum class Work : std::uint8_t { exact, arithmetic, reduction, exponential, creation };

/// Returns the dtype that `mixed_precision()` gives a result whose dtype would otherwise be `usual`. `floats` is what
/// the float operands promote to. If an operand is a number or a scalar (`has_scalar`), the kPrefer bits do not apply.
Dtype mixed_type(Work work, Dtype usual, Dtype floats, bool has_scalar);

namespace detail {

/// What `mixed_type` needs to know of a call's operands.
struct OperandDtypes {
  /// What the float operands promote to, or boolean if there are none.
  Dtype floats = Dtype::boolean;
  bool has_scalar = false;

  void add(const Var& x) {
    if (!x.defined() || !is_float(x.dtype())) return;
    // Where 16 bits are preferred, one bfloat16 operand makes them bfloat16 rather than float16.
    const bool decides =
        (mixed_precision() & kPreferHalf) != 0 && (x.dtype() == Dtype::bfloat16 || floats == Dtype::bfloat16);
    floats = decides ? Dtype::bfloat16 : promote(floats, x.dtype());
  }
  void add(const TaggedVar& x) { add(TaggedOperand(x)); }
  void add(const TaggedOperand& x) {
    has_scalar |= x.is_number() || x.is_scalar;
    if (!x.is_number()) add(x.var());
  }
  template <class Other>
  void add(const Other& /*other_argument*/) {}
};

inline Var narrowed(const Var& x, Dtype dtype) { return x.defined() && is_float(x.dtype()) ? cast(x, dtype) : x; }
template <class Other>
Other narrowed(const Other& other_argument, Dtype /*dtype*/) {
  return other_argument;
}

[[gnu::noinline]] TaggedVar recast(Work work, const TaggedVar& result, const auto&... arguments) {
  OperandDtypes operands;
  (operands.add(arguments), ...);
  return {cast(result, mixed_type(work, result.dtype(), operands.floats, operands.has_scalar)), result.is_scalar};
}

}  // namespace detail

/// Casts `result`, which an operator made of `arguments`, to the dtype that mixed precision asks for. The cast fuses.
template <class... Arguments>
TaggedVar mixed_result(Work work, TaggedVar&& result, const Arguments&... arguments) {
  return mixed_precision() == 0 ? std::move(result) : detail::recast(work, result, arguments...);
}

/// Like `mixed_result`, for a newly created Var, which stays a leaf.
inline Var mixed_leaf(Var made) {
  const Dtype dtype = mixed_type(Work::creation, made.dtype(), made.dtype(), false);
  return dtype == made.dtype() ? std::move(made) : cast(made, dtype).detached();
}

/// Calls a matmul, a convolution or attention. The operands are cast, not the result, so that the kernel for the
/// preferred dtype runs.
template <class... Arguments>
Var mixed_product(Var (*op)(Arguments...), std::type_identity_t<Arguments>... arguments) {
  if (mixed_precision() == 0) return op(arguments...);
  detail::OperandDtypes operands;
  (operands.add(arguments), ...);
  return op(detail::narrowed(arguments, mixed_type(Work::arithmetic, operands.floats, operands.floats, false))...);
}

/// Wraps `op` so that it is called through `mixed_product`.
template <class... Arguments>
auto mixed(Var (*op)(Arguments...)) {
  return [op](Arguments... arguments) { return mixed_product(op, arguments...); };
}

}  // namespace jute::jittor_rules
