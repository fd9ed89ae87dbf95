/// Elementwise operators of two and three operands: their functions, their gradients and their table.
#include <algorithm>
#include <cmath>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/arithmetic.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/elementwise_table.h"
#include "ops/core/nodes.h"
#include "ops/core/special.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// An operand converted to a Var of some dtype. This is the hot path, so a Var of that dtype is not copied.
class Converted {
 public:
  Converted(const Operand& operand, Dtype dtype) {
    if (operand.is_number()) {
      made_ = constant(operand.number(), dtype);
    } else if (operand.var().dtype() != dtype) {
      made_ = cast(operand.var(), dtype);
    } else {
      given_ = &operand.var();
    }
  }

  const Var* get() const { return given_ != nullptr ? given_ : &made_; }

 private:
  Var made_;
  const Var* given_ = nullptr;
};

/// Casts both operands to `computed`, applies `prim`, and casts to `result`.
Var apply(std::string_view op, Prim prim, const Operand& a, const Operand& b, Dtype computed, Dtype result) {
  const GraphLock lock;
  if (is_complex(computed)) return complex_binary(op, prim, a, b, computed);
  const Converted left(a, computed), right(b, computed);
  const bool compares = primitive(prim).typing == Typing::comparison;
  Var value = elementwise(op, prim, compares ? Dtype::boolean : computed, {left.get(), right.get()});
  if (value.dtype() != result) return cast(value, result);
  return value;
}

bool fits(const Operand& operand, Dtype dtype) { return !operand.is_number() || operand.number().fits(dtype); }

void require_fit(std::string_view op, const Operand& a, const Operand& b, Dtype dtype) {
  if (a.is_number()) require_fit(op, a.number(), dtype);
  if (b.is_number()) require_fit(op, b.number(), dtype);
}

/// Returns the dtype in which to compute a result of `dtype`. It is wider where casting a number to `dtype` first would
/// change its value, as in uint8 % 256 or float16 / 1e9.
Dtype computing_type(std::string_view op, const Operand& a, const Operand& b, Dtype dtype) {
  if (dtype == Dtype::float32 || dtype == Dtype::float64) return dtype;
  if (dtype == Dtype::boolean) return Dtype::int32;
  if (is_half(dtype)) return a.is_number() || b.is_number() ? Dtype::float32 : dtype;
  if (fits(a, dtype) && fits(b, dtype)) return dtype;
  require_fit(op, a, b, dtype);
  return promote(dtype, Dtype::int32);
}

Var arithmetic(std::string_view op, Prim prim, const Operand& a, const Operand& b, Dtype dtype) {
  return apply(op, prim, a, b, computing_type(op, a, b, dtype), dtype);
}

/// Compares a uint64 with a signed integer. No dtype holds both, so negative values are decided apart.
Var compare_across_signs(std::string_view op, Prim prim, const Var& a, const Var& b) {
  const bool a_is_signed = is_signed(a.dtype());
  const bool if_negative = prim == Prim::not_equal || (prim != Prim::equal && a_is_signed);
  return ternary(less(a_is_signed ? a : b, 0), if_negative, apply(op, prim, a, b, Dtype::uint64, Dtype::boolean));
}

Var compare(std::string_view op, Prim prim, const Operand& a, const Operand& b) {
  Dtype dtype = promote(a, b);
  if (!a.is_number() && !b.is_number()) {
    const bool has_uint64 = a.var().dtype() == Dtype::uint64 || b.var().dtype() == Dtype::uint64;
    if (has_uint64 && is_integer(dtype) && is_signed(dtype)) return compare_across_signs(op, prim, a.var(), b.var());
  }
  if (dtype == Dtype::boolean) dtype = Dtype::int32;
  if (!fits(a, dtype) || !fits(b, dtype)) dtype = Dtype::float64;
  return apply(op, prim, a, b, dtype, Dtype::boolean);
}

Dtype bits_type(std::string_view op, const Operand& a, const Operand& b) {
  const Dtype dtype = promote(a, b);
  if (is_inexact(dtype)) refuse<TypeError>(op, "expected integers or bools, not {}", name_of(dtype));
  return dtype;
}

Var bitwise(std::string_view op, Prim prim, const Operand& a, const Operand& b) {
  const Dtype dtype = bits_type(op, a, b);
  require_fit(op, a, b, dtype);
  return apply(op, prim, a, b, dtype, dtype);
}

Var logical(std::string_view op, Prim prim, const Operand& a, const Operand& b) {
  return apply(op, prim, a, b, Dtype::boolean, Dtype::boolean);
}

/// Computes x to a common constant power with a few cheap operators. For any other exponent it returns no Var.
Var small_power(const Var& x, double exponent) {
  if (exponent == 3) return sqr(x) * x;
  if (exponent == 4) return sqr(sqr(x));
  if (!is_inexact(x.dtype())) return {};
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return reciprocal(x);
  return exponent == -2 ? sqr(reciprocal(x)) : Var{};
}

Var divisor_gradient(const Var& g, const Var& a, const Var& b) {
  if (b.numel() == g.numel() || is_half(g.dtype())) return -(g / b) * (a / b);
  // A divisor that is broadcast comes out of the sum, so the divisions are per row and not per element.
  return -(summed_to(g * a, b.shape()) / b) / b;
}

Var pass_gradient(const Backward& backward, int position) { return position == 0 ? backward.upstream() : Var{}; }

void require_ordered(std::string_view op, const Scalar& low, const Scalar& high) {
  if (low.to_double() > high.to_double()) {
    refuse(op, "the lower bound {} is above the upper bound {}", to_string(low), to_string(high));
  }
}

}  // namespace

Var add(const Operand& a, const Operand& b) { return arithmetic("add", Prim::add, a, b, promote(a, b)); }
Var subtract(const Operand& a, const Operand& b) { return arithmetic("subtract", Prim::subtract, a, b, promote(a, b)); }
Var multiply(const Operand& a, const Operand& b) { return arithmetic("multiply", Prim::multiply, a, b, promote(a, b)); }
Var mod(const Operand& a, const Operand& b) { return arithmetic("mod", Prim::mod, a, b, promote(a, b)); }
Var maximum(const Operand& a, const Operand& b) { return arithmetic("maximum", Prim::maximum, a, b, promote(a, b)); }
Var minimum(const Operand& a, const Operand& b) { return arithmetic("minimum", Prim::minimum, a, b, promote(a, b)); }

Var divide(const Operand& a, const Operand& b) {
  return arithmetic("divide", Prim::divide, a, b, float_type(promote(a, b)));
}

Var atan2(const Operand& a, const Operand& b) {
  return arithmetic("atan2", Prim::atan2, a, b, float_type(promote(a, b)));
}

Var floor_divide(const Operand& a, const Operand& b) {
  return arithmetic("floor_divide", Prim::floor_divide, a, b, promote(a, b));
}

Var pow(const Operand& a, const Operand& b) {
  const Dtype dtype = promote(a, b);
  if (b.is_number() && !a.is_number() && !is_complex(b.number().dtype())) {
    if (b.number().to_double() == 2) return sqr(cast(a.var(), dtype));
    const Var power = small_power(cast(a.var(), is_half(dtype) ? Dtype::float32 : dtype), b.number().to_double());
    if (power.defined()) return cast(power, dtype);
  }
  return arithmetic("pow", Prim::pow, a, b, dtype);
}

Var bitwise_and(const Operand& a, const Operand& b) { return bitwise("bitwise_and", Prim::bitwise_and, a, b); }
Var bitwise_or(const Operand& a, const Operand& b) { return bitwise("bitwise_or", Prim::bitwise_or, a, b); }
Var bitwise_xor(const Operand& a, const Operand& b) { return bitwise("bitwise_xor", Prim::bitwise_xor, a, b); }
Var logical_and(const Operand& a, const Operand& b) { return logical("logical_and", Prim::bitwise_and, a, b); }
Var logical_or(const Operand& a, const Operand& b) { return logical("logical_or", Prim::bitwise_or, a, b); }
Var logical_xor(const Operand& a, const Operand& b) { return logical("logical_xor", Prim::bitwise_xor, a, b); }

Var left_shift(const Operand& a, const Operand& b) {
  return arithmetic("left_shift", Prim::left_shift, a, b, bits_type("left_shift", a, b));
}

Var right_shift(const Operand& a, const Operand& b) {
  return arithmetic("right_shift", Prim::right_shift, a, b, bits_type("right_shift", a, b));
}

Var equal(const Operand& a, const Operand& b) { return compare("equal", Prim::equal, a, b); }
Var not_equal(const Operand& a, const Operand& b) { return compare("not_equal", Prim::not_equal, a, b); }
Var less(const Operand& a, const Operand& b) { return compare("less", Prim::less, a, b); }
Var less_equal(const Operand& a, const Operand& b) { return compare("less_equal", Prim::less_equal, a, b); }

// NOLINTBEGIN(readability-suspicious-call-argument): a > b is b < a.
Var greater(const Operand& a, const Operand& b) { return compare("greater", Prim::less, b, a); }
Var greater_equal(const Operand& a, const Operand& b) { return compare("greater_equal", Prim::less_equal, b, a); }
// NOLINTEND(readability-suspicious-call-argument)

Var ternary(const Var& condition, const Operand& yes, const Operand& no) {
  const GraphLock lock;
  const Dtype dtype = promote(yes, no);
  require_fit("ternary", yes, no, dtype);
  const Converted chooser(condition, Dtype::boolean), left(yes, dtype), right(no, dtype);
  return elementwise("ternary", Prim::select, dtype, {chooser.get(), left.get(), right.get()});
}

Var masked_fill(const Var& x, const Var& mask, const Operand& value) {
  const Var chooser = cast(mask, Dtype::boolean), fill = as_var("masked_fill", value, x.dtype());
  return elementwise("masked_fill", Prim::select, x.dtype(), {&chooser, &fill, &x});
}

Var clamp(const Var& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  if (low && high && low->is_number() && high->is_number()) require_ordered("clamp", low->number(), high->number());
  if (!high) return low ? maximum(x, *low) : x.alias();
  return minimum(low ? maximum(x, *low) : x, *high);
}

Var safe_clip(const Var& x, Scalar low, Scalar high) {
  require_ordered("safe_clip", low, high);
  const Dtype dtype = x.dtype();
  if (!is_float(dtype)) return cast(clamp(x, low, high), dtype);
  const int fraction_bits = info_of(dtype).fraction_bits, exponent_bits = 8 * size_of(dtype) - 1 - fraction_bits;
  const double largest = std::ldexp(2 - std::ldexp(1.0, -fraction_bits), (1 << (exponent_bits - 1)) - 1);
  const auto finite = [&](Scalar bound) { return constant(std::clamp(bound.to_double(), -largest, largest), dtype); };
  const Var lowest = finite(low), highest = finite(high);
  const Var raised = elementwise({}, Prim::maximum, dtype, {&x, &lowest}, {pass_gradient, Reads::nothing});
  return elementwise({}, Prim::minimum, dtype, {&raised, &highest}, {pass_gradient, Reads::nothing});
}

/// g is the gradient of f(a, b). A case may read only what its primitive's `gradient_reads` names. It may return the
/// result's shape, or sum to the operand's shape itself.
Var binary_gradient(const Backward& backward, int position) {
  const bool first = position == 0;
  const Var& g = backward.upstream();
  const auto a = [&] { return backward.operand(0); };
  const auto b = [&] { return backward.operand(1); };
  const auto to_winner = [&](const Var& first_wins) {
    return first ? where(first_wins, g, 0) : where(first_wins, 0, g);
  };
  const Prim prim = backward.operation().prim;
  switch (prim) {
    case Prim::add: return g;
    case Prim::subtract: return first ? g : -summed_to(g, backward.operand_shape(1));
    case Prim::multiply: return g * (first ? b() : a());
    case Prim::divide: return first ? g / b() : divisor_gradient(g, a(), b());
    case Prim::mod: return first ? g : -g * round_half_away((a() - a() % b()) / b());
    case Prim::fmod: return first ? g : -g * round_half_away((a() - fmod(a(), b())) / b());
    case Prim::hypot: return g * div_no_nan(first ? a() : b(), backward.result());
    case Prim::pow:
      // At a ** 0 and 0 ** b the plain formulas give 0 times infinity.
      if (first) return g * b() * pow(a(), where(equal(a(), 0) & equal(b(), 0), 1, b() - 1));
      return g * backward.result() * log(where(equal(a(), 0), 1, a()));
    case Prim::atan2: {
      // The sum of the squares could overflow or vanish. The origin, which has no angle, gets 0.
      const Var radius = hypot(a(), b());
      return g * div_no_nan(div_no_nan(first ? b() : -a(), radius), radius);
    }
    case Prim::maximum: return to_winner(a() > b());
    case Prim::minimum: return to_winner(a() < b());
    case Prim::floor_divide: return {};
    default: throw InternalError(fmt::format("{} needs a case in binary_gradient", primitive(prim).name));
  }
}

std::span<const BinaryOperator> binary_operators() {
  static constexpr BinaryOperator kOperators[] = {
      {"multiply", multiply, "x * y.", "[-7, 1, 7], 2", "[-14   2  14], dtype=int32", "mul"},
      {"floor_divide", floor_divide, "x // y, which rounds down. An integer divided by 0 gives 0.", "[-7, 1, 7], 2",
       "[-4  0  3], dtype=int32"},
      {"mod", mod, "x % y, which has the sign of y.", "[-7, 1, 7], 2", "[1 1 1], dtype=int32"},
      {"fmod", fmod, "The remainder that has the sign of x, as in C.", "[-7, 1, 7], 2", "[-1  1  1], dtype=int32"},
      {"div_no_nan", div_no_nan, "x / y, but 0 where y is 0, in the gradient too.", "[1, 1], [2, 0]",
       "[0.5 0. ], dtype=float32"},
      {"pow", pow, "x ** y.", "[-7, 1, 7], 2", "[49  1 49], dtype=int32"},
      {"maximum", maximum, "The larger of each pair. NaN wins, and a tie's gradient goes to y.", "[-7, 1, 7], 2",
       "[2 2 7], dtype=int32", "max"},
      {"minimum", minimum, "The smaller of each pair. NaN wins, and a tie's gradient goes to y.", "[-7, 1, 7], 2",
       "[-7  1  2], dtype=int32", "min"},
      {"bitwise_and", bitwise_and, "x & y.", "[12, 10], 6", "[4 2], dtype=int32"},
      {"bitwise_or", bitwise_or, "x | y.", "[12, 10], 6", "[14 14], dtype=int32"},
      {"bitwise_xor", bitwise_xor, "x ^ y.", "[12, 10], 6", "[10 12], dtype=int32"},
      {"left_shift", left_shift, "x << y.", "[-8, 8], 2", "[-32  32], dtype=int32"},
      {"right_shift", right_shift, "x >> y.", "[-8, 8], 2", "[-2  2], dtype=int32"},
      {"logical_and", logical_and, "True where neither is 0.", "[0, 0, 2], [0, 1, 1]",
       "[False False  True], dtype=bool"},
      {"logical_or", logical_or, "True where either is not 0.", "[0, 0, 2], [0, 1, 1]",
       "[False  True  True], dtype=bool"},
      {"logical_xor", logical_xor, "True where exactly one is not 0.", "[0, 0, 2], [0, 1, 1]",
       "[False  True False], dtype=bool"},
      {"equal", equal, "x == y.", "[1, 2, 3], 2", "[False  True False], dtype=bool", "eq"},
      {"not_equal", not_equal, "x != y.", "[1, 2, 3], 2", "[ True False  True], dtype=bool", "ne"},
      {"less", less, "x < y.", "[1, 2, 3], 2", "[ True False False], dtype=bool", "lt"},
      {"less_equal", less_equal, "x <= y.", "[1, 2, 3], 2", "[ True  True False], dtype=bool", "le"},
      {"greater", greater, "x > y.", "[1, 2, 3], 2", "[False False  True], dtype=bool", "gt"},
      {"greater_equal", greater_equal, "x >= y.", "[1, 2, 3], 2", "[False  True  True], dtype=bool", "ge"},
      // In Python these have more arguments or other argument names, so they are bound by hand.
      {.name = "add", .function = add},
      {.name = "subtract", .function = subtract, .alias = "sub"},
      {.name = "divide", .function = divide, .alias = "div"},
      {.name = "atan2", .function = atan2, .alias = "arctan2"},
      {.name = "hypot", .function = hypot},
      {.name = "igamma", .function = igamma},
  };
  return kOperators;
}

Var binary(const Operand& a, const Operand& b, std::string_view name) {
  for (const BinaryOperator& op : binary_operators()) {
    if (op.has_name(name)) return op.function(a, b);
  }
  refuse("binary", "'{}' names no binary operator", name);
}

}  // namespace jute
