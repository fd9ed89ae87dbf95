/// Elementwise operators of one operand: their functions, their gradients and their table.
#include <limits>
#include <numbers>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/arithmetic.h"
#include "ops/core/complex.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/elementwise_table.h"
#include "ops/core/nodes.h"
#include "ops/core/special.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

/// Casts x to `dtype` and applies `prim`.
Var apply(Prim prim, const Var& x, Dtype dtype) {
  if (x.dtype() == dtype) return elementwise({}, prim, dtype, {&x});
  const GraphLock lock;
  const Var converted = cast(x, dtype);
  return elementwise({}, prim, dtype, {&converted});
}

/// Applies a primitive that takes only floats. Integers and bools are cast first.
Var of_float(Prim prim, const Var& x) { return apply(prim, x, float_type(x.dtype())); }

/// Applies a rounding primitive. Integers and bools are whole already.
Var rounded(Prim prim, const Var& x) { return is_inexact(x.dtype()) ? apply(prim, x, x.dtype()) : x.alias(); }

/// Both operands of x * x are x, so the first takes the whole gradient, in one term.
Var square_gradient(const Backward& backward, int position) {
  return position == 0 ? backward.upstream() * 2 * backward.operand(0) : Var{};
}

}  // namespace

Var cast(const Var& x, Dtype dtype) {
  if (x.dtype() == dtype) return x;
  return elementwise({}, Prim::cast, dtype, {&x});
}

Var negative(const Var& x) { return apply(Prim::negative, x, x.dtype() == Dtype::boolean ? Dtype::int32 : x.dtype()); }

Var abs(const Var& x) { return x.dtype() == Dtype::boolean ? x : apply(Prim::abs, x, x.dtype()); }

Var sign(const Var& x) {
  if (is_complex(x.dtype())) return div_no_nan(x, abs(x));
  const Var signs = cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
  return is_float(x.dtype()) ? where(isnan(x), std::numeric_limits<double>::quiet_NaN(), signs) : signs;
}

Var sqr(const Var& x) {
  if (x.dtype() == Dtype::boolean) return x;
  return elementwise({}, Prim::multiply, x.dtype(), {&x, &x}, {square_gradient, Reads::operands});
}

Var bitwise_not(const Var& x) {
  if (is_inexact(x.dtype())) refuse<TypeError>("bitwise_not", "expected integers or bools, not {}", name_of(x.dtype()));
  return apply(Prim::bitwise_not, x, x.dtype());
}

Var logical_not(const Var& x) { return apply(Prim::bitwise_not, x, Dtype::boolean); }

Var floor(const Var& x) { return rounded(Prim::floor, x); }
Var ceil(const Var& x) { return rounded(Prim::ceil, x); }
Var round_half_away(const Var& x) { return rounded(Prim::round, x); }
Var trunc(const Var& x) { return where(x < 0, ceil(x), floor(x)); }

Var round(const Var& x) {
  if (is_complex(x.dtype())) return of_each_part(x, round);
  if (!is_float(x.dtype())) return x.alias();
  const Var away = round_half_away(x);
  return where(equal(abs(x - away), 0.5), round_half_away(x * 0.5) * 2, away);
}

Var reciprocal(const Var& x) { return 1 / x; }
Var sqrt(const Var& x) { return of_float(Prim::sqrt, x); }
Var rsqrt(const Var& x) { return reciprocal(sqrt(x)); }
Var exp(const Var& x) { return of_float(Prim::exp, x); }
Var expm1(const Var& x) { return of_float(Prim::expm1, x); }
Var log(const Var& x) { return of_float(Prim::log, x); }
Var log1p(const Var& x) { return of_float(Prim::log1p, x); }
Var log2(const Var& x) { return of_float(Prim::log2, x); }
Var log10(const Var& x) { return of_float(Prim::log10, x); }
Var sigmoid(const Var& x) { return of_float(Prim::sigmoid, x); }
Var erf(const Var& x) { return of_float(Prim::erf, x); }
Var erfinv(const Var& x) { return of_float(Prim::erfinv, x); }
Var sin(const Var& x) { return of_float(Prim::sin, x); }
Var cos(const Var& x) { return of_float(Prim::cos, x); }
Var tan(const Var& x) { return of_float(Prim::tan, x); }
Var asin(const Var& x) { return of_float(Prim::asin, x); }
Var acos(const Var& x) { return of_float(Prim::acos, x); }
Var atan(const Var& x) { return of_float(Prim::atan, x); }
Var sinh(const Var& x) { return of_float(Prim::sinh, x); }
Var cosh(const Var& x) { return of_float(Prim::cosh, x); }
Var tanh(const Var& x) { return of_float(Prim::tanh, x); }
Var asinh(const Var& x) { return of_float(Prim::asinh, x); }
Var acosh(const Var& x) { return of_float(Prim::acosh, x); }
Var atanh(const Var& x) { return of_float(Prim::atanh, x); }

Var isnan(const Var& x) { return not_equal(x, x); }
Var isposinf(const Var& x) { return x >= kInfinity; }
Var isneginf(const Var& x) { return x <= -kInfinity; }

Var isinf(const Var& x) { return is_complex(x.dtype()) ? isinf(real(x)) | isinf(imag(x)) : equal(abs(x), kInfinity); }

Var isfinite(const Var& x) {
  return is_complex(x.dtype()) ? isfinite(real(x)) & isfinite(imag(x)) : abs(x) < kInfinity;
}

/// g is the gradient of the result y = f(x). A case may read only what its primitive's `gradient_reads` names. Cases
/// are made of operators, so they fuse and have gradients of their own.
Var unary_gradient(const Backward& backward) {
  const Var& g = backward.upstream();
  const auto x = [&] { return backward.operand(0); };
  const auto y = [&] { return backward.result(); };
  const auto wide_exp = [](const Var& power) { return exp(cast(power, working_type(power.dtype()))); };
  const Prim prim = backward.operation().prim;
  switch (prim) {
    case Prim::cast: return g;
    case Prim::negative: return -g;
    case Prim::abs: return where(x() < 0, -g, g);
    case Prim::sqrt: return g * 0.5 / y();
    case Prim::exp: return g * y();
    case Prim::expm1: return g * (y() + 1);
    case Prim::log: return g / x();
    case Prim::log1p: return g / (x() + 1);
    case Prim::log2: return g * std::numbers::log2e / x();
    case Prim::log10: return g * std::numbers::log10e / x();
    case Prim::sigmoid: return g * y() * (1 - y());
    case Prim::erf: return g * kErfSlope * wide_exp(-sqr(x()));
    case Prim::erfc: return g * -kErfSlope * wide_exp(-sqr(x()));
    case Prim::cbrt: return g / (3 * sqr(y()));
    case Prim::lgamma: return g * digamma(x());
    case Prim::erfinv: return g * (1 / kErfSlope) * wide_exp(sqr(y()));
    case Prim::sin: return g * cos(x());
    case Prim::cos: return -g * sin(x());
    case Prim::tan: return g * (1 + sqr(y()));
    case Prim::asin: return g / sqrt((1 - x()) * (1 + x()));
    case Prim::acos: return -g / sqrt((1 - x()) * (1 + x()));
    case Prim::atan: return g / (1 + sqr(x()));
    case Prim::sinh: return g * cosh(x());
    case Prim::cosh: return g * sinh(x());
    case Prim::tanh: return g * (1 - sqr(y()));
    case Prim::asinh: return g / hypot(x(), 1);
    case Prim::acosh: return g / (sqrt(x() - 1) * sqrt(x() + 1));
    case Prim::atanh: return g / ((1 - x()) * (1 + x()));
    case Prim::floor:
    case Prim::ceil:
    case Prim::round: return {};
    default: throw InternalError(fmt::format("{} needs a case in unary_gradient", primitive(prim).name));
  }
}

std::span<const UnaryOperator> unary_operators() {
  static constexpr UnaryOperator kOperators[] = {
      {"negative", negative, "-x.", "[-2, 0, 3]", "[ 2  0 -3], dtype=int32", "neg"},
      {"abs", abs, "The absolute value. Its gradient at 0 is 1.", "[-2, 0, 3]", "[2 0 3], dtype=int32"},
      {"sign", sign, "-1, 0 or 1, and NaN for NaN.", "[-2, 0, 3]", "[-1  0  1], dtype=int32"},
      {"sqr", sqr, "x * x.", "[-2, 0, 3]", "[4 0 9], dtype=int32"},
      {"bitwise_not", bitwise_not, "Flips every bit of an integer, or negates a bool.", "[0, 5, -1]",
       "[-1 -6  0], dtype=int32"},
      {"bitwise_count", bitwise_count, "How many bits of the two's complement are set. It keeps the dtype.",
       "[0, 5, -1]", "[ 0  2 32], dtype=int32"},
      {"logical_not", logical_not, "True where x is 0.", "[0, 2]", "[ True False], dtype=bool"},
      {"floor", floor, "Rounds down, and keeps the dtype.", "[-1.5, 0.5, 2.7]", "[-2.  0.  2.], dtype=float32"},
      {"ceil", ceil, "Rounds up, and keeps the dtype.", "[-1.5, 0.5, 2.7]", "[-1.  1.  3.], dtype=float32"},
      {"round", round, "Rounds halves to even, and keeps the dtype.", "[-1.5, 0.5, 2.7]",
       "[-2.  0.  3.], dtype=float32"},
      {"trunc", trunc, "Rounds towards zero, and keeps the dtype.", "[-1.5, 0.5, 2.7]", "[-1.  0.  2.], dtype=float32"},
      {"reciprocal", reciprocal, "1 / x.", "[0.25, 1, 4]", "[4.   1.   0.25], dtype=float32"},
      {"sqrt", sqrt, "The square root.", "[0.25, 1, 4]", "[0.5 1.  2. ], dtype=float32"},
      {"rsqrt", rsqrt, "1 / sqrt(x).", "[0.25, 1, 4]", "[2.  1.  0.5], dtype=float32"},
      {"cbrt", cbrt, "The real cube root.", "[-8, 27]", "[-2.  3.], dtype=float32"},
      {"exp", exp, "e to the power x.", "[0, 1]", "[1.     2.7183], dtype=float32"},
      {"expm1", expm1, "exp(x) - 1, accurate near 0.", "[0, 1]", "[0.     1.7183], dtype=float32"},
      {"log", log, "The natural logarithm.", "[1, 10]", "[0.     2.3026], dtype=float32"},
      {"log1p", log1p, "log(1 + x), accurate near 0.", "[0, 1]", "[0.     0.6931], dtype=float32"},
      {"log2", log2, "The logarithm to base 2.", "[0.25, 1, 4]", "[-2.  0.  2.], dtype=float32"},
      {"log10", log10, "The logarithm to base 10.", "[1, 10]", "[0. 1.], dtype=float32"},
      {"safe_log", safe_log, "The logarithm of x, which `safe_clip` first limits to between 1e-30 and 1e30.", "[0, 1]",
       "[-69.0776   0.    ], dtype=float32"},
      {"sigmoid", sigmoid, "1 / (1 + exp(-x)).", "[0, 1]", "[0.5    0.7311], dtype=float32"},
      {"erf", erf, "The error function.", "[0, 1]", "[0.     0.8427], dtype=float32"},
      {"erfinv", erfinv, "The inverse of the error function.", "[0, 0.5]", "[0.     0.4769], dtype=float32"},
      {"erfc", erfc, "1 - erf(x), accurate where that is small.", "[0, 1]", "[1.     0.1573], dtype=float32"},
      {"lgamma", lgamma, "The logarithm of the gamma function's absolute value.", "[1, 4]",
       "[0.     1.7918], dtype=float32"},
      {"digamma", digamma, "The derivative of `lgamma`.", "[1, 4]", "[-0.5772  1.2561], dtype=float32"},
      {"deg2rad", deg2rad, "Degrees as radians.", "[90, 180]", "[1.5708 3.1416], dtype=float32"},
      {"rad2deg", rad2deg, "Radians as degrees.", "jt.atan2([1, 0], [1, -1])", "[ 45. 180.], dtype=float32"},
      {"sin", sin, "The sine of radians.", "[0, 1]", "[0.     0.8415], dtype=float32"},
      {"cos", cos, "The cosine of radians.", "[0, 1]", "[1.     0.5403], dtype=float32"},
      {"tan", tan, "The tangent of radians.", "[0, 1]", "[0.     1.5574], dtype=float32"},
      {"asin", asin, "The inverse sine.", "[0, 0.5]", "[0.     0.5236], dtype=float32", "arcsin"},
      {"acos", acos, "The inverse cosine.", "[0, 0.5]", "[1.5708 1.0472], dtype=float32", "arccos"},
      {"atan", atan, "The inverse tangent.", "[0, 1]", "[0.     0.7854], dtype=float32", "arctan"},
      {"sinh", sinh, "The hyperbolic sine.", "[0, 1]", "[0.     1.1752], dtype=float32"},
      {"cosh", cosh, "The hyperbolic cosine.", "[0, 1]", "[1.     1.5431], dtype=float32"},
      {"tanh", tanh, "The hyperbolic tangent.", "[0, 1]", "[0.     0.7616], dtype=float32"},
      {"asinh", asinh, "The inverse hyperbolic sine.", "[0, 1]", "[0.     0.8814], dtype=float32", "arcsinh"},
      {"acosh", acosh, "The inverse hyperbolic cosine.", "[1, 10]", "[0.     2.9932], dtype=float32", "arccosh"},
      {"atanh", atanh, "The inverse hyperbolic tangent.", "[0, 0.5]", "[0.     0.5493], dtype=float32", "arctanh"},
      {"isnan", isnan, "True where x is NaN.", "jt.array([-1, 0, 1]) / jt.array([0, 0, 0])",
       "[False  True False], dtype=bool"},
      {"isinf", isinf, "True where x is infinite.", "jt.array([-1, 0, 1]) / jt.array([0, 0, 0])",
       "[ True False  True], dtype=bool"},
      {"isposinf", isposinf, "True where x is plus infinity.", "jt.array([-1, 0, 1]) / jt.array([0, 0, 0])",
       "[False False  True], dtype=bool"},
      {"isneginf", isneginf, "True where x is minus infinity.", "jt.array([-1, 0, 1]) / jt.array([0, 0, 0])",
       "[ True False False], dtype=bool"},
      {"isfinite", isfinite, "True where x is neither infinite nor NaN.", "jt.array([-1, 0, 1]) / jt.array([0, 0, 0])",
       "[False False False], dtype=bool"},
  };
  return kOperators;
}

Var unary(const Var& x, std::string_view name) {
  for (const UnaryOperator& op : unary_operators()) {
    if (op.has_name(name)) return op.function(x);
  }
  if (const std::optional<Dtype> dtype = dtype_named(name)) return cast(x, *dtype);
  refuse("unary", "'{}' names neither a unary operator nor a dtype", name);
}

}  // namespace jute
