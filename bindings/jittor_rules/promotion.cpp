#include "bindings/jittor_rules/promotion.h"

#include <algorithm>

#include "ops/core/elementwise.h"

namespace jute::jittor_rules {
namespace {

bool is_weak(const TaggedOperand& x) { return x.is_scalar && size_of(real_type(x.var().dtype())) < 8; }

}  // namespace

Yielding::Yielding(std::initializer_list<std::optional<TaggedOperand>> operands) {
  const auto is_tensor = [](const auto& x) { return x && !x->is_number() && !x->is_scalar; };
  const auto has_weak = [](const auto& x) { return x && is_weak(*x); };
  yields_ = std::ranges::any_of(operands, is_tensor) && std::ranges::any_of(operands, has_weak);
  const auto is_strong = [&](const TaggedOperand& x) { return !x.is_number() && !(yields_ && is_weak(x)); };
  for (const auto& x : operands) {
    if (x && is_strong(*x)) dtype_ = promote(dtype_, x->var().dtype());
  }
  for (const auto& x : operands) {
    if (x && !is_strong(*x)) dtype_ = promote_weak(dtype_, x->is_number() ? x->number().dtype() : x->var().dtype());
  }
}

Operand Yielding::given(const TaggedOperand& operand, Var& storage) const {
  if (!yields_ || !is_weak(operand)) return operand;
  storage = cast(operand.var(), size_of(dtype_) >= 8 ? dtype_ : promote(dtype_, operand.var().dtype()));
  return storage;
}

Var Yielding::result(const Var& value) const {
  if (!yields_ || value.dtype() == Dtype::boolean) return value;
  if (is_complex(dtype_) && !is_complex(value.dtype())) return cast(value, real_type(dtype_));
  return cast(value, is_inexact(value.dtype()) ? float_type(dtype_) : dtype_);
}

}  // namespace jute::jittor_rules
