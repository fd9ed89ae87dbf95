/// Jittor's scalars in promotion: beside a tensor, a scalar of up to 32 bits leaves the width to it, as a number does.
#pragma once

#include <bit>
#include <initializer_list>
#include <optional>

#include "bindings/jittor_rules/tagged.h"
#include "ops/base/promotion.h"

namespace jute::jittor_rules {

/// How the scalars among some operands yield to the others.
class Yielding {
 public:
  /// A null entry is an argument that takes no part.
  explicit Yielding(std::initializer_list<std::optional<TaggedOperand>> operands);

  /// What the operands promote to.
  Dtype dtype() const { return dtype_; }
  /// Casts a scalar that yields, so that ops/ computes in a dtype that holds its value. `storage` receives the cast.
  Operand given(const TaggedOperand& operand, Var& storage) const;
  /// Narrows what an operator made of the `given` operands.
  Var result(const Var& value) const;

 private:
  Dtype dtype_ = Dtype::boolean;
  bool yields_ = false;
};

namespace detail {

/// A quick test that rules yielding out for nearly every call.
struct Survey {
  bool has_scalar = false;
  /// A bit for each dtype among the Vars.
  unsigned dtypes = 0;

  void add(const Var& x, bool is_scalar) {
    has_scalar |= is_scalar;
    dtypes |= 1U << static_cast<int>(x.dtype());
  }
  void add(const TaggedVar& x) { add(x, x.is_scalar); }
  void add(const TaggedOperand& x) {
    if (!x.is_number()) add(x.var(), x.is_scalar);
  }
  void add(const auto& /*other_argument*/) {}

  bool may_yield() const { return has_scalar && !std::has_single_bit(dtypes); }
};

inline std::optional<TaggedOperand> operand_in(const TaggedOperand& x) { return x; }
inline std::optional<TaggedOperand> operand_in(const TaggedVar& x) {
  return x.defined() ? std::optional<TaggedOperand>(x) : std::nullopt;
}
std::optional<TaggedOperand> operand_in(const auto& /*other_argument*/) { return std::nullopt; }

// `storage` lives until the end of the caller's expression.
inline Operand given(const Yielding& rule, const TaggedOperand& x, Var&& storage = {}) {
  return rule.given(x, storage);
}
inline Var given(const Yielding& rule, const TaggedVar& x, Var&& storage = {}) {
  return x.defined() ? rule.given(x, storage).var() : Var();
}
auto given(const Yielding& /*rule*/, const auto& other_argument) { return other_argument; }

[[gnu::noinline]] Var call_with_casts(const auto& op, const auto&... arguments) {
  const Yielding rule({operand_in(arguments)...});
  return rule.result(op(given(rule, arguments)...));
}

}  // namespace detail

/// Calls `op`, and lets the scalars among its tagged arguments yield.
template <class Op, class... Arguments>
Var call_yielding(const Op& op, const Arguments&... arguments) {
  detail::Survey survey;
  (survey.add(arguments), ...);
  return survey.may_yield() ? detail::call_with_casts(op, arguments...) : op(arguments...);
}

/// Wraps `op` so that it is called through `call_yielding`.
template <class... Parameters>
auto yielding(Var (*op)(Parameters...)) {
  return [op](Tagged<Parameters>... arguments) { return call_yielding(op, arguments...); };
}

}  // namespace jute::jittor_rules
