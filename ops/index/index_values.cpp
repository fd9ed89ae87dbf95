#include "ops/index/index_values.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"

namespace jute {
namespace {

constexpr Range kInt32Range{INT32_MIN, INT32_MAX};
/// An Index with a larger factor is computed as data. As a stride, that would overflow the planner's arithmetic.
constexpr std::int64_t kLargestFactor = std::int64_t{1} << 32;

std::int64_t magnitude(Range range) { return std::max(-range.low, range.high); }
Dtype type_for(Range range) { return hull(range, kInt32Range) == kInt32Range ? Dtype::int32 : Dtype::int64; }

/// Returns the range from -limit to limit, or from 0 if neither operand can be negative.
Range up_to(std::int64_t limit, Range a, Range b) {
  if (!a.bounded() || !b.bounded()) return {};
  return {a.low >= 0 && b.low >= 0 ? 0 : -limit, limit};
}

Range product_range(Range a, Range b) {
  if (magnitude(a) >= Range::kUnbounded / std::max<std::int64_t>(magnitude(b), 1)) return {};
  return up_to(magnitude(a) * magnitude(b), a, b);
}

/// The float dtype in which C would combine the values, if any of them is a float.
std::optional<Dtype> real_type(std::span<const IndexValue> values) {
  std::optional<Dtype> widest;
  for (const IndexValue& value : values) {
    const Var* var = std::get_if<Var>(&value);
    if (var != nullptr && is_float(var->dtype())) widest = promote(var->dtype(), widest.value_or(Dtype::float32));
  }
  return widest;
}

std::optional<Dtype> real_type(const IndexValue& a, const IndexValue& b) { return real_type(std::vector{a, b}); }

using Binary = Var (*)(const Operand&, const Operand&);

/// Returns the operator on Vars that a C symbol stands for. Integer division is not among them, since C truncates.
Binary function_of(std::string_view symbol) {
  static constexpr std::pair<std::string_view, Binary> kFunctions[] = {
      {"+", add},          {"-", subtract},    {"*", multiply},    {"/", divide},       {"&", bitwise_and},
      {"|", bitwise_or},   {"^", bitwise_xor}, {"<<", left_shift}, {">>", right_shift}, {"==", equal},
      {"!=", not_equal},   {"<", less},        {"<=", less_equal}, {">", greater},      {">=", greater_equal},
      {"&&", logical_and}, {"||", logical_or},
  };
  return std::ranges::find(kFunctions, symbol, &std::pair<std::string_view, Binary>::first)->second;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

Var truncated_quotient(const Var& a, const Var& b) {
  return floor_divide(a, b) + (not_equal(a % b, 0) & ((a ^ b) < 0));
}

Var truncated_remainder(const Var& a, const Var& b) { return where(equal(b, 0), 0, a - truncated_quotient(a, b) * b); }

}  // namespace

Index IndexArithmetic::atom(const Var& values, Range range) {
  data_.push_back(cast(values, type_for(range)));
  return Index::data(static_cast<int>(data_.size()) - 1, range);
}

// NOLINTBEGIN(misc-no-recursion): an Index is no deeper than its string is long.
Var IndexArithmetic::computed(const Index& index) const { return computed(index, type_for(index.range())); }

Var IndexArithmetic::computed(const Index& index, Dtype dtype) const {
  // Sums and products wrap, so only the result need fit.
  Var total;
  for (const auto& [atom, factor] : index.terms()) {
    const Var term = factor == 1 ? computed(atom, dtype) : computed(atom, dtype) * constant(factor, dtype);
    total = total.defined() ? total + term : term;
  }
  if (!total.defined()) return constant(index.constant(), dtype);
  return index.constant() == 0 ? total : total + constant(index.constant(), dtype);
}

Var IndexArithmetic::computed(const Atom& atom, Dtype dtype) const {
  if (atom.kind == Atom::Kind::coordinate) return coordinate(loop_, static_cast<int>(atom.id), dtype);
  if (atom.kind == Atom::Kind::data) return cast(data_[atom.id], dtype);
  const Var dividend = computed(*atom.inner, type_for(hull(atom.inner->range(), {0, atom.id})));
  return cast(atom.kind == Atom::Kind::quotient ? floor_divide(dividend, atom.id) : dividend % atom.id, dtype);
}
// NOLINTEND(misc-no-recursion)

template <class Function>
Index IndexArithmetic::computed_by(Function function, const Index& a, const Index& b, Range range) {
  const Dtype dtype = type_for(hull(range, hull(a.range(), b.range())));
  return atom(function(computed(a, dtype), computed(b, dtype)), range);
}

Index IndexArithmetic::integer(const IndexValue& value) {
  if (const auto* index = std::get_if<Index>(&value)) {
    const auto is_small = [](const Term& term) {
      return term.factor >= -kLargestFactor && term.factor <= kLargestFactor;
    };
    return std::ranges::all_of(index->terms(), is_small) ? *index : atom(computed(*index), index->range());
  }
  const Var& var = std::get<Var>(value);
  return atom(var, var.dtype() == Dtype::boolean ? Range{0, 1} : Range{});
}

Var IndexArithmetic::real(const IndexValue& value, Dtype dtype) const {
  const auto* index = std::get_if<Index>(&value);
  return cast(index != nullptr ? computed(*index) : std::get<Var>(value), dtype);
}

Var IndexArithmetic::truth(const IndexValue& value) const { return real(value, Dtype::boolean); }

Index IndexArithmetic::divided(const Index& a, const Index& b, bool remainder) {
  const Range dividend = a.range(), divisor = b.range();
  if (b.is_constant() && divisor.bounded() && dividend.bounded() && (dividend.low >= 0 || dividend.high <= 0)) {
    const std::int64_t sign = dividend.low >= 0 ? 1 : -1, size = std::abs(b.constant());
    if (remainder) return floor_mod(a * sign, size) * sign;
    return floor_div(a * sign, size) * (b.constant() < 0 ? -sign : sign);
  }
  const Range range =
      up_to(remainder ? std::min(magnitude(dividend), magnitude(divisor)) : magnitude(dividend), dividend, divisor);
  if (range.low >= 0) return computed_by(remainder ? mod : floor_divide, a, b, range);
  return computed_by(remainder ? truncated_remainder : truncated_quotient, a, b, range);
}

Index IndexArithmetic::integer_infix(std::string_view symbol, const Index& a, const Index& b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "/" || symbol == "%") return divided(a, b, symbol == "%");
  if (symbol == "*") {
    if (a.is_constant() || b.is_constant()) return a.is_constant() ? b * a.constant() : a * b.constant();
    return computed_by(multiply, a, b, product_range(a.range(), b.range()));
  }
  if (b.is_constant() && b.range().within(60)) {
    if (symbol == "<<") return a * (std::int64_t{1} << b.constant());
    if (symbol == ">>" && a.range().bounded() && a.range().low >= 0) {
      return floor_div(a, std::int64_t{1} << b.constant());
    }
  }
  const bool narrow = symbol != "<<" && type_for(hull(a.range(), b.range())) == Dtype::int32;
  return computed_by(function_of(symbol), a, b, narrow ? kInt32Range : Range{});
}

std::optional<IndexValue> IndexArithmetic::prefix(std::string_view symbol, const IndexValue& a) {
  if (symbol == "+") return a;
  if (symbol == "!") return logical_not(truth(a));
  if (const auto dtype = real_type({&a, 1})) return symbol == "-" ? std::optional(-real(a, *dtype)) : std::nullopt;
  return Index(symbol == "~" ? -1 : 0) - integer(a);
}

std::optional<IndexValue> IndexArithmetic::infix(std::string_view symbol, const IndexValue& a, const IndexValue& b) {
  if (symbol == "&&" || symbol == "||") return function_of(symbol)(truth(a), truth(b));
  const bool compares = is_one_of(symbol, {"==", "!=", "<", "<=", ">", ">="});
  if (const auto dtype = real_type(a, b)) {
    if (!compares && !is_one_of(symbol, {"+", "-", "*", "/"})) return std::nullopt;
    return function_of(symbol)(real(a, *dtype), real(b, *dtype));
  }
  const Index left = integer(a), right = integer(b);
  if (compares) return function_of(symbol)(computed(left), computed(right));
  if ((symbol == "/" || symbol == "%") && right == 0) return std::nullopt;
  return integer_infix(symbol, left, right);
}

std::optional<IndexValue> IndexArithmetic::call(std::string_view function, std::span<const IndexValue> arguments) {
  const std::optional<Dtype> dtype = real_type(arguments);
  const IndexValue& a = arguments[0];
  if (arguments.size() == 2 && (function == "min" || function == "max")) {
    const Binary pick = function == "min" ? minimum : maximum;
    if (dtype) return pick(real(a, *dtype), real(arguments[1], *dtype));
    const Index left = integer(a), right = integer(arguments[1]);
    return computed_by(pick, left, right, hull(left.range(), right.range()));
  }
  if (arguments.size() != 1) return std::nullopt;
  if (is_one_of(function, {"int", "long", "int32", "int64", "index_t"})) return integer(a);
  if (function == "bool") return truth(a);
  if (function == "float" || function == "float32") return real(a, Dtype::float32);
  if (function == "double" || function == "float64") return real(a, Dtype::float64);
  if (function == "abs" && !dtype) {
    const Index index = integer(a), opposite = index * -1;
    return computed_by(maximum, index, opposite, hull(index.range(), opposite.range()));
  }
  if (!is_one_of(function, {"abs", "floor", "ceil", "round", "trunc", "sqrt"})) return std::nullopt;
  const Var x = real(a, dtype.value_or(Dtype::float64));
  return function == "round" ? round_half_away(x) : unary(x, function);
}

IndexValue IndexArithmetic::conditional(const IndexValue& condition, const IndexValue& yes, const IndexValue& no) {
  const Var chooser = truth(condition);
  if (const auto dtype = real_type(yes, no)) return where(chooser, real(yes, *dtype), real(no, *dtype));
  const Index left = integer(yes), right = integer(no);
  return computed_by([&](const Var& a, const Var& b) { return where(chooser, a, b); }, left, right,
                     hull(left.range(), right.range()));
}

IndexValue IndexArithmetic::element(const Var& source, const Point& point) {
  Access read = access({point});
  Shape shape = loop_;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::none_of(point, [&](const Index& index) { return index.mentions(axis); })) shape[axis] = 1;
  }
  for (const Var& values : read.data) shape = checked_broadcast("reindex", shape, values.shape());
  Var values = node::reindex(source.stopped(), shape, std::move(read)).stopped();
  const Dtype dtype = values.dtype();
  if (dtype == Dtype::boolean) return values;
  if (is_float(dtype)) return cast(values, working_type(dtype));
  return atom(values, promote(dtype, Dtype::int32) == Dtype::int32 ? kInt32Range : Range{});
}

Access IndexArithmetic::access(IndexMap map) const {
  Access result;
  std::vector<std::optional<Index>> renumbered(data_.size());
  const auto renumber = [&](const Atom& atom) {
    if (atom.kind != Atom::Kind::data) return Index(atom);
    std::optional<Index>& known = renumbered[atom.id];
    if (!known) known = result.add_data(data_[atom.id], atom.range);
    return *known;
  };
  if (!data_.empty()) {
    for (Index& index : map.point) index = index.substitute(renumber);
    for (Bound& bound : map.bounds) bound.index = bound.index.substitute(renumber);
  }
  result.map = std::move(map);
  return result;
}

}  // namespace jute
