#include <limits>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A function of a Var that yields in type promotion yields too.
Var like(const Var& x, Var result) {
  result.set_scalar(x.is_scalar());
  return result;
}

Var apply(Prim prim, const Var& x, Dtype dtype) {
  if (x.dtype() == dtype) return like(x, elementwise({}, prim, dtype, {&x}));
  const GraphLock lock;
  const Var converted = cast(x, dtype);
  return like(x, elementwise({}, prim, dtype, {&converted}));
}

Var of_float(Prim prim, const Var& x) { return apply(prim, x, float_type(x.dtype())); }

Var rounded(Prim prim, const Var& x) { return is_float(x.dtype()) ? apply(prim, x, x.dtype()) : like(x, x.alias()); }

Var as_integer(const Var& whole) {
  return is_float(whole.dtype()) ? cast(whole, signed_type(size_of(whole.dtype()))) : whole;
}

Var square_gradient(const Backward& node, int position) {
  return position == 0 ? node.upstream() * 2 * node.operand(0) : Var{};
}

}  // namespace

Var cast(const Var& x, Dtype dtype) {
  if (x.dtype() == dtype) return x;
  return like(x, elementwise({}, Prim::cast, dtype, {&x}));
}

Var negative(const Var& x) { return apply(Prim::negative, x, x.dtype() == Dtype::boolean ? Dtype::int32 : x.dtype()); }

Var abs(const Var& x) { return x.dtype() == Dtype::boolean ? x : apply(Prim::abs, x, x.dtype()); }

Var sign(const Var& x) {
  const Var signs = cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
  return like(x, is_float(x.dtype()) ? where(isnan(x), std::numeric_limits<double>::quiet_NaN(), signs) : signs);
}

Var sqr(const Var& x) {
  if (x.dtype() == Dtype::boolean) return x;
  return elementwise({}, Prim::multiply, x.dtype(), {&x, &x}, {square_gradient, Reads::operands});
}

Var bitwise_not(const Var& x) {
  if (is_float(x.dtype())) refuse<TypeError>("bitwise_not", "expected integers or bools, not {}", name_of(x.dtype()));
  return apply(Prim::bitwise_not, x, x.dtype());
}

Var logical_not(const Var& x) { return apply(Prim::bitwise_not, x, Dtype::boolean); }

Var floor(const Var& x) { return rounded(Prim::floor, x); }
Var ceil(const Var& x) { return rounded(Prim::ceil, x); }
Var round(const Var& x) { return rounded(Prim::round, x); }
Var trunc(const Var& x) { return like(x, where(x < 0, ceil(x), floor(x))); }
Var floor_int(const Var& x) { return as_integer(floor(x)); }
Var ceil_int(const Var& x) { return as_integer(ceil(x)); }
Var round_int(const Var& x) { return as_integer(round(x)); }

Var reciprocal(const Var& x) { return like(x, 1 / x); }
Var sqrt(const Var& x) { return of_float(Prim::sqrt, x); }
Var rsqrt(const Var& x) { return reciprocal(sqrt(x)); }
Var exp(const Var& x) { return apply(Prim::exp, x, working_type(x.dtype())); }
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
Var isinf(const Var& x) { return equal(abs(x), kInfinity); }
Var isposinf(const Var& x) { return equal(x, kInfinity); }
Var isneginf(const Var& x) { return equal(x, -kInfinity); }
Var isfinite(const Var& x) { return abs(x) < kInfinity; }

Var unary(const Var& x, std::string_view name) {
  static constexpr std::pair<std::string_view, Var (*)(const Var&)> kFunctions[] = {
      {"negative", negative},
      {"neg", negative},
      {"abs", abs},
      {"sign", sign},
      {"sqr", sqr},
      {"bitwise_not", bitwise_not},
      {"logical_not", logical_not},
      {"floor", floor},
      {"ceil", ceil},
      {"round", round},
      {"trunc", trunc},
      {"floor_int", floor_int},
      {"ceil_int", ceil_int},
      {"round_int", round_int},
      {"reciprocal", reciprocal},
      {"sqrt", sqrt},
      {"rsqrt", rsqrt},
      {"exp", exp},
      {"expm1", expm1},
      {"log", log},
      {"log1p", log1p},
      {"log2", log2},
      {"log10", log10},
      {"sigmoid", sigmoid},
      {"erf", erf},
      {"erfinv", erfinv},
      {"sin", sin},
      {"cos", cos},
      {"tan", tan},
      {"asin", asin},
      {"acos", acos},
      {"atan", atan},
      {"arcsin", asin},
      {"arccos", acos},
      {"arctan", atan},
      {"sinh", sinh},
      {"cosh", cosh},
      {"tanh", tanh},
      {"asinh", asinh},
      {"acosh", acosh},
      {"atanh", atanh},
      {"arcsinh", asinh},
      {"arccosh", acosh},
      {"arctanh", atanh},
      {"isnan", isnan},
      {"isinf", isinf},
      {"isposinf", isposinf},
      {"isneginf", isneginf},
      {"isfinite", isfinite},
  };
  for (const auto& [known, function] : kFunctions) {
    if (known == name) return function(x);
  }
  if (const std::optional<Dtype> dtype = dtype_named(name)) return cast(x, *dtype);
  refuse("unary", "'{}' names neither a unary operator nor a dtype", name);
}

}  // namespace jute
