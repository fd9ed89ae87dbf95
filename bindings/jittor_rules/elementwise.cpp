#include "bindings/jittor_rules/elementwise.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace jute::jittor_rules {
namespace {

Var as_integer(const Var& whole) {
  return is_float(whole.dtype()) ? jute::cast(whole, signed_type(size_of(whole.dtype()))) : whole;
}

template <Var (*rounding)(const Var&)>
Var to_integer(const Var& x) {
  return as_integer(rounding(x));
}

Var wide_exp(const Var& x) { return is_half(x.dtype()) ? exp(jute::cast(x, Dtype::float32)) : exp(x); }

/// Calls `op` in at least float32, if `dtype`, which the operands promote to, is a 16-bit float.
Var in_32_bits(Var (*op)(const Operand&, const Operand&), Dtype dtype, const TaggedOperand& a, const TaggedOperand& b) {
  if (!is_half(dtype)) return call_yielding(op, a, b);
  Var left, right;
  const auto widened = [](const Operand& x, Var& storage) -> Operand {
    if (x.is_number()) return x;
    return storage = jute::cast(x.var(), Dtype::float32);
  };
  return op(widened(a, left), widened(b, right));
}

constexpr std::string_view kFractions = "[-1.5, 0.5, 2.7]";

/// These take the place of the rows with their names, or are added.
constexpr UnaryOperator kOwnUnary[] = {
    {"round", round_half_away, "Rounds halves away from zero, and keeps the dtype.", kFractions,
     "[-2.  1.  3.], dtype=float32"},
    {"rint", round, "Rounds halves to even, and keeps the dtype.", kFractions, "[-2.  0.  3.], dtype=float32"},
    {"floor_int", to_integer<floor>, "Rounds down, to an integer of the same width.", kFractions,
     "[-2  0  2], dtype=int32"},
    {"ceil_int", to_integer<ceil>, "Rounds up, to an integer of the same width.", kFractions,
     "[-1  1  3], dtype=int32"},
    {"round_int", to_integer<round_half_away>, "Rounds halves away from zero, to an integer of the same width.",
     kFractions, "[-2  1  3], dtype=int32"},
    {"exp", wide_exp, "e to the power x, in at least float32.", "[0, 1]", "[1.     2.7183], dtype=float32"},
};

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

UnaryRow row_for(const UnaryOperator& op) {
  UnaryRow row{op};
  if (is_among(op.name, {"negative", "abs", "sign", "floor", "ceil", "round", "rint", "trunc"})) row.work = Work::exact;
  if (op.has_name("exp")) row.work = Work::exponential;
  // Jittor composes these of binary operators, or lacks them.
  row.keeps_tag =
      !is_among(op.name, {"sqr", "rint", "cbrt", "erfc", "lgamma", "digamma", "deg2rad", "rad2deg", "safe_log",
                          "bitwise_count", "isnan", "isinf", "isposinf", "isneginf", "isfinite"});
  return row;
}

BinaryRow row_for(const BinaryOperator& op) {
  BinaryRow row{op};
  row.yields = !is_among(op.name, {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"});
  if (op.has_name("pow")) {
    row.own = pow;
    row.work = Work::exponential;
  } else if (op.has_name("floor_divide")) {
    row.own = floor_divide;
    row.doc = "x // y, an integer even for floats. An integer divided by 0 gives 0.";
  }
  return row;
}

template <class Row>
const Row* row_named(std::span<const Row> rows, std::string_view name) {
  const auto found = std::ranges::find_if(rows, [&](const Row& row) { return row.has_name(name); });
  return found == rows.end() ? nullptr : &*found;
}

}  // namespace

TaggedVar cast(const TaggedVar& x, Dtype dtype) { return {jute::cast(x, dtype), x.is_scalar}; }

TaggedVar floor_divide(const TaggedOperand& a, const TaggedOperand& b) {
  const Dtype dtype = Yielding({a, b}).dtype();
  if (!is_float(dtype)) return call_yielding(jute::floor_divide, a, b);
  // A quotient that is computed in float32 must not be rounded to 16 bits on its way to an integer.
  const bool is_wide = a.is_number() || b.is_number() || promote(a, b) != dtype;
  const Var quotient = is_wide ? in_32_bits(jute::floor_divide, dtype, a, b) : call_yielding(jute::floor_divide, a, b);
  return jute::cast(quotient, signed_type(size_of(dtype)));
}

TaggedVar pow(const TaggedOperand& a, const TaggedOperand& b) {
  const double exponent = b.is_number() && b.number().imag() == 0 ? b.number().real().to_double() : 0;
  if (exponent == 2 && !a.is_number()) return jute::pow(a, b);
  const Dtype dtype = Yielding({a, b}).dtype();
  // These powers are functions of the base alone.
  const bool keeps_tag = is_float(dtype) && (std::abs(exponent) == 0.5 || exponent == -1);
  return {in_32_bits(jute::pow, dtype, a, b), a.is_scalar && keeps_tag};
}

Var where(const Var& condition, const TaggedOperand& yes, const TaggedOperand& no) {
  return call_yielding([&](const Operand& a, const Operand& b) { return ternary(condition, a, b); }, yes, no);
}

Var clamp(const TaggedVar& x, const std::optional<TaggedOperand>& low, const std::optional<TaggedOperand>& high) {
  if ((!low || low->is_number()) && (!high || high->is_number())) return jute::clamp(x, low, high);
  const TaggedVar raised = low ? TaggedVar(call_yielding(maximum, x, *low)) : x;
  return high ? call_yielding(minimum, raised, *high) : Var(raised);
}

std::span<const UnaryRow> unary_rows() {
  static const std::vector<UnaryRow> rows = [] {
    std::vector<UnaryRow> all;
    for (const UnaryOperator& op : unary_operators()) {
      if (row_named<UnaryOperator>(kOwnUnary, op.name) == nullptr) all.push_back(row_for(op));
    }
    for (const UnaryOperator& op : kOwnUnary) all.push_back(row_for(op));
    return all;
  }();
  return rows;
}

std::span<const BinaryRow> binary_rows() {
  static const std::vector<BinaryRow> rows = [] {
    std::vector<BinaryRow> all;
    for (const BinaryOperator& op : binary_operators()) all.push_back(row_for(op));
    return all;
  }();
  return rows;
}

TaggedVar unary(const TaggedVar& x, std::string_view name) {
  if (const UnaryRow* row = row_named(unary_rows(), name)) return (*row)(x);
  return {jute::unary(x, name), x.is_scalar};
}

TaggedVar binary(const TaggedOperand& a, const TaggedOperand& b, std::string_view name) {
  if (const BinaryRow* row = row_named(binary_rows(), name)) return (*row)(a, b);
  return jute::binary(a, b, name);
}

}  // namespace jute::jittor_rules
