#include "ops/core/elementwise.h"

#include "bindings/glue/api.h"
#include "bindings/glue/mixed_precision.h"
#include "ops/core/arithmetic.h"
#include "ops/core/special.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"

namespace jute::python {
namespace {

template <class Op>
struct Row {
  const char* name;
  Op* op;
  const char* doc;
};

constexpr Row<Var(const Var&)> kUnary[] = {
    {"negative", negative, "-x."},
    {"abs", abs, "The absolute value. Its gradient at 0 is 1."},
    {"sign", sign, "-1, 0 or 1, and NaN for NaN."},
    {"sqr", sqr, "x * x."},
    {"bitwise_not", bitwise_not, "Flips every bit of an integer, or negates a bool."},
    {"bitwise_count", bitwise_count, "How many bits of the two's complement are set. It keeps the dtype."},
    {"logical_not", logical_not, "True where x is 0."},
    {"floor", floor, "Rounds down, and keeps the dtype."},
    {"ceil", ceil, "Rounds up, and keeps the dtype."},
    {"round", round, "Rounds halves away from zero, and keeps the dtype."},
    {"rint", rint, "Rounds halves to even, and keeps the dtype."},
    {"trunc", trunc, "Rounds towards zero, and keeps the dtype."},
    {"floor_int", floor_int, "Rounds down, to an integer of the same width."},
    {"ceil_int", ceil_int, "Rounds up, to an integer of the same width."},
    {"round_int", round_int, "Rounds halves away from zero, to an integer of the same width."},
    {"reciprocal", reciprocal, "1 / x."},
    {"sqrt", sqrt, "The square root."},
    {"rsqrt", rsqrt, "1 / sqrt(x)."},
    {"cbrt", cbrt, "The real cube root."},
    {"exp", exp, "e to the power x, in at least float32."},
    {"expm1", expm1, "exp(x) - 1, accurate near 0."},
    {"log", log, "The natural logarithm."},
    {"log1p", log1p, "log(1 + x), accurate near 0."},
    {"log2", log2, "The logarithm to base 2."},
    {"log10", log10, "The logarithm to base 10."},
    {"safe_log", safe_log, "The logarithm of x, which `safe_clip` first limits to between 1e-30 and 1e30."},
    {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
    {"erf", erf, "The error function."},
    {"erfinv", erfinv, "The inverse of the error function."},
    {"erfc", erfc, "1 - erf(x), accurate where that is small."},
    {"lgamma", lgamma, "The logarithm of the gamma function's absolute value."},
    {"digamma", digamma, "The derivative of `lgamma`."},
    {"deg2rad", deg2rad, "Degrees as radians."},
    {"rad2deg", rad2deg, "Radians as degrees."},
    {"sin", sin, "The sine of radians."},
    {"cos", cos, "The cosine of radians."},
    {"tan", tan, "The tangent of radians."},
    {"asin", asin, "The inverse sine."},
    {"acos", acos, "The inverse cosine."},
    {"atan", atan, "The inverse tangent."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"asinh", asinh, "The inverse hyperbolic sine."},
    {"acosh", acosh, "The inverse hyperbolic cosine."},
    {"atanh", atanh, "The inverse hyperbolic tangent."},
    {"isnan", isnan, "True where x is NaN."},
    {"isinf", isinf, "True where x is infinite."},
    {"isposinf", isposinf, "True where x is plus infinity."},
    {"isneginf", isneginf, "True where x is minus infinity."},
    {"isfinite", isfinite, "True where x is neither infinite nor NaN."},
};

constexpr Row<Var(const Operand&, const Operand&)> kBinary[] = {
    {"multiply", multiply, "x * y."},
    {"floor_divide", floor_divide, "x // y, an integer even for floats. An integer divided by 0 gives 0."},
    {"mod", mod, "x % y, which has the sign of y."},
    {"fmod", fmod, "The remainder that has the sign of x, as in C."},
    {"div_no_nan", div_no_nan, "x / y, but 0 where y is 0, in the gradient too."},
    {"pow", pow, "x ** y."},
    {"maximum", maximum, "The larger of each pair. NaN wins, and a tie's gradient goes to y."},
    {"minimum", minimum, "The smaller of each pair. NaN wins, and a tie's gradient goes to y."},
    {"bitwise_and", bitwise_and, "x & y."},
    {"bitwise_or", bitwise_or, "x | y."},
    {"bitwise_xor", bitwise_xor, "x ^ y."},
    {"left_shift", left_shift, "x << y."},
    {"right_shift", right_shift, "x >> y."},
    {"logical_and", logical_and, "True where neither is 0."},
    {"logical_or", logical_or, "True where either is not 0."},
    {"logical_xor", logical_xor, "True where exactly one is not 0."},
    {"equal", equal, "x == y."},
    {"not_equal", not_equal, "x != y."},
    {"less", less, "x < y."},
    {"less_equal", less_equal, "x <= y."},
    {"greater", greater, "x > y."},
    {"greater_equal", greater_equal, "x >= y."},
};

template <Var (*op)(const Operand&, const Operand&)>
Var with_alpha(const Operand& x, const Operand& y, const std::optional<Operand>& alpha) {
  return mixed_result(Work::arithmetic, alpha ? op(x, y * *alpha) : op(x, y), x, y);
}

void bind_arithmetic(Api& api) {
  api.modifier("add", with_alpha<add>, "x", "y"_a, nb::kw_only(), "alpha"_a = nb::none(), "x + y, or x + alpha * y.");
  api.modifier("subtract", with_alpha<subtract>, "x", "y"_a, nb::kw_only(), "alpha"_a = nb::none(),
               "x - y, or x - alpha * y.");
  api.modifier(
      "divide",
      [](const Operand& x, const Operand& y, std::optional<std::string_view> mode) {
        return mixed_result(Work::arithmetic, mode ? rounded_divide(x, y, *mode) : x / y, x, y);
      },
      "x", "y"_a, nb::kw_only(), "rounding_mode"_a = nb::none(),
      R"(x / y, a float even for integers. Rounded by "trunc" or "floor", integers stay integers and floats floats.)");
  api.modifier("addcmul", addcmul, "x", "a"_a, "b"_a, "value"_a = 1, "x + value * a * b.");
  api.modifier("addcdiv", addcdiv, "x", "a"_a, "b"_a, "value"_a = 1, "x + value * a / b.");
  api.method("hypot", static_cast<Var (*)(const Operand&, const Operand&)>(hypot), "a", "b"_a,
             "sqrt(a * a + b * b), without overflow.");
  api.method("igamma", igamma, "alpha", "x"_a, "The regularised lower incomplete gamma function.");
  api.method(
      "all_equal", [](const Var& a, const Var& b) { return to_item("all_equal", all(equal(a, b))).is(Py_True); }, "a",
      "b"_a, "Whether all elements are equal, as a Python bool. It syncs.");
  api.method("quantize", quantize, "x", "scale"_a, "zero_point"_a = 0, "dtype"_a = "int8", "dim"_a = nb::none(),
             "rint(x / scale) + zero_point, saturated to an integer dtype. With `dim`, both may vary along that axis.");
  api.method("dequantize", dequantize, "q", "scale"_a, "zero_point"_a = 0, "dim"_a = nb::none(),
             "(q - zero_point) * scale, in float32. With `dim`, both may vary along that axis.");
}

}  // namespace

void bind_elementwise(Api& api) {
  for (const auto& [name, op, doc] : kUnary) api.modifier(name, mixed(work_of(name), op), "x", doc);
  for (const auto& [name, op, doc] : kBinary) api.modifier(name, mixed(work_of(name), op), "x", "y"_a, doc);
  bind_arithmetic(api);
  api.method("atan2", static_cast<Var (*)(const Operand&, const Operand&)>(atan2), "y", "x"_a,
             "The angle of the point (x, y), from -pi to pi.");

  api.method("cast", cast, "x", "op"_a, "Converts to a dtype. Floats are cut towards zero.");
  api.method(
      "type_as", [](const Var& a, const Var& b) { return cast(a, b.dtype()); }, "a", "b"_a,
      "Converts to the dtype of b.");
  api.method("unary", unary, "x", "op"_a, "The operator of one operand that has this name.");
  api.method("unary", cast, "x", "op"_a, "Converts to a dtype.");
  api.method("binary", binary, "x", "y"_a, "p"_a, "The operator of two operands that has the name `p`.");

  for (const char* name : {"ternary", "where"}) {
    api.method(name, ternary, "cond", "x"_a, "y"_a, "x where `cond` is not 0, and y elsewhere.");
  }
  api.method(
      "where", [](const Var& condition, Dtype dtype) { return tuple_of(where(condition, dtype)); }, "cond",
      "dtype"_a = "int32", "The places of the elements that are not 0, as a vector for each axis. It syncs.");
  api.modifier("masked_fill", masked_fill, "x", "mask"_a, "value"_a,
               "`value` where `mask` is true, in the dtype of x.");
  api.modifier("clamp", clamp, "x", "min_v"_a = nb::none(), "max_v"_a = nb::none(), "Limits x on one side or both.");
  constexpr double kFar = 1e300;
  api.method("safe_clip", safe_clip, "x", "left"_a = -kFar, "right"_a = kFar,
             "A clamp that passes the whole gradient.");
}

}  // namespace jute::python
