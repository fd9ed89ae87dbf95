/// Jittor's elementwise operators: the table of ops/, with the rows that differ replaced.
#pragma once

#include <span>
#include <string_view>

#include "bindings/jittor_rules/mixed_precision.h"
#include "bindings/jittor_rules/promotion.h"
#include "ops/core/elementwise_table.h"

namespace jute::jittor_rules {

TaggedVar cast(const TaggedVar& x, Dtype dtype);

/// Floats give an integer of their width.
TaggedVar floor_divide(const TaggedOperand& a, const TaggedOperand& b);
/// 16-bit floats give float32, unless the exponent is the number 2.
TaggedVar pow(const TaggedOperand& a, const TaggedOperand& b);

Var where(const Var& condition, const TaggedOperand& yes, const TaggedOperand& no);
Var clamp(const TaggedVar& x, const std::optional<TaggedOperand>& low, const std::optional<TaggedOperand>& high);

/// Calling a row applies all of Jittor's rules but mixed precision, for which it has the class of its `work`.
struct UnaryRow : UnaryOperator {
  Work work = Work::arithmetic;
  bool keeps_tag = true;

  TaggedVar operator()(const TaggedVar& x) const { return {function(x), keeps_tag && x.is_scalar}; }
};

struct BinaryRow : BinaryOperator {
  Work work = Work::arithmetic;
  /// Takes the place of `function`, if it is set.
  TaggedVar (*own)(const TaggedOperand&, const TaggedOperand&) = nullptr;
  /// False for comparisons, in which a scalar must not wrap.
  bool yields = true;

  TaggedVar operator()(const TaggedOperand& a, const TaggedOperand& b) const {
    if (own != nullptr) return own(a, b);
    return yields ? call_yielding(function, a, b) : function(a, b);
  }
};

std::span<const UnaryRow> unary_rows();
std::span<const BinaryRow> binary_rows();

/// Apply a row by its name or its alias. `unary` also takes a dtype's name.
TaggedVar unary(const TaggedVar& x, std::string_view name);
TaggedVar binary(const TaggedOperand& a, const TaggedOperand& b, std::string_view name);

}  // namespace jute::jittor_rules
