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
    {"negative", negative, R"(-x.

>>> jt.negative([-2, 0, 3])
jt.Var([ 2  0 -3], dtype=int32))"},
    {"abs", abs, R"(The absolute value. Its gradient at 0 is 1.

>>> jt.abs([-2, 0, 3])
jt.Var([2 0 3], dtype=int32))"},
    {"sign", sign, R"(-1, 0 or 1, and NaN for NaN.

>>> jt.sign([-2, 0, 3])
jt.Var([-1  0  1], dtype=int32))"},
    {"sqr", sqr, R"(x * x.

>>> jt.sqr([-2, 0, 3])
jt.Var([4 0 9], dtype=int32))"},
    {"bitwise_not", bitwise_not, R"(Flips every bit of an integer, or negates a bool.

>>> jt.bitwise_not([0, 5, -1])
jt.Var([-1 -6  0], dtype=int32))"},
    {"bitwise_count", bitwise_count, R"(How many bits of the two's complement are set. It keeps the dtype.

>>> jt.bitwise_count([0, 5, -1])
jt.Var([ 0  2 32], dtype=int32))"},
    {"logical_not", logical_not, R"(True where x is 0.

>>> jt.logical_not([0, 2])
jt.Var([ True False], dtype=bool))"},
    {"floor", floor, R"(Rounds down, and keeps the dtype.

>>> jt.floor([-1.5, 0.5, 2.7])
jt.Var([-2.  0.  2.], dtype=float32))"},
    {"ceil", ceil, R"(Rounds up, and keeps the dtype.

>>> jt.ceil([-1.5, 0.5, 2.7])
jt.Var([-1.  1.  3.], dtype=float32))"},
    {"round", round, R"(Rounds halves away from zero, and keeps the dtype.

>>> jt.round([-1.5, 0.5, 2.7])
jt.Var([-2.  1.  3.], dtype=float32))"},
    {"rint", rint, R"(Rounds halves to even, and keeps the dtype.

>>> jt.rint([-1.5, 0.5, 2.7])
jt.Var([-2.  0.  3.], dtype=float32))"},
    {"trunc", trunc, R"(Rounds towards zero, and keeps the dtype.

>>> jt.trunc([-1.5, 0.5, 2.7])
jt.Var([-1.  0.  2.], dtype=float32))"},
    {"floor_int", floor_int, R"(Rounds down, to an integer of the same width.

>>> jt.floor_int([-1.5, 0.5, 2.7])
jt.Var([-2  0  2], dtype=int32))"},
    {"ceil_int", ceil_int, R"(Rounds up, to an integer of the same width.

>>> jt.ceil_int([-1.5, 0.5, 2.7])
jt.Var([-1  1  3], dtype=int32))"},
    {"round_int", round_int, R"(Rounds halves away from zero, to an integer of the same width.

>>> jt.round_int([-1.5, 0.5, 2.7])
jt.Var([-2  1  3], dtype=int32))"},
    {"reciprocal", reciprocal, R"(1 / x.

>>> jt.reciprocal([0.25, 1, 4])
jt.Var([4.   1.   0.25], dtype=float32))"},
    {"sqrt", sqrt, R"(The square root.

>>> jt.sqrt([0.25, 1, 4])
jt.Var([0.5 1.  2. ], dtype=float32))"},
    {"rsqrt", rsqrt, R"(1 / sqrt(x).

>>> jt.rsqrt([0.25, 1, 4])
jt.Var([2.  1.  0.5], dtype=float32))"},
    {"cbrt", cbrt, R"(The real cube root.

>>> jt.cbrt([-8, 27])
jt.Var([-2.  3.], dtype=float32))"},
    {"exp", exp, R"(e to the power x, in at least float32.

>>> jt.exp([0, 1])
jt.Var([1.     2.7183], dtype=float32))"},
    {"expm1", expm1, R"(exp(x) - 1, accurate near 0.

>>> jt.expm1([0, 1])
jt.Var([0.     1.7183], dtype=float32))"},
    {"log", log, R"(The natural logarithm.

>>> jt.log([1, 10])
jt.Var([0.     2.3026], dtype=float32))"},
    {"log1p", log1p, R"(log(1 + x), accurate near 0.

>>> jt.log1p([0, 1])
jt.Var([0.     0.6931], dtype=float32))"},
    {"log2", log2, R"(The logarithm to base 2.

>>> jt.log2([0.25, 1, 4])
jt.Var([-2.  0.  2.], dtype=float32))"},
    {"log10", log10, R"(The logarithm to base 10.

>>> jt.log10([1, 10])
jt.Var([0. 1.], dtype=float32))"},
    {"safe_log", safe_log, R"(The logarithm of x, which `safe_clip` first limits to between 1e-30 and 1e30.

>>> jt.safe_log([0, 1])
jt.Var([-69.0776   0.    ], dtype=float32))"},
    {"sigmoid", sigmoid, R"(1 / (1 + exp(-x)).

>>> jt.sigmoid([0, 1])
jt.Var([0.5    0.7311], dtype=float32))"},
    {"erf", erf, R"(The error function.

>>> jt.erf([0, 1])
jt.Var([0.     0.8427], dtype=float32))"},
    {"erfinv", erfinv, R"(The inverse of the error function.

>>> jt.erfinv([0, 0.5])
jt.Var([0.     0.4769], dtype=float32))"},
    {"erfc", erfc, R"(1 - erf(x), accurate where that is small.

>>> jt.erfc([0, 1])
jt.Var([1.     0.1573], dtype=float32))"},
    {"lgamma", lgamma, R"(The logarithm of the gamma function's absolute value.

>>> jt.lgamma([1, 4])
jt.Var([0.     1.7918], dtype=float32))"},
    {"digamma", digamma, R"(The derivative of `lgamma`.

>>> jt.digamma([1, 4])
jt.Var([-0.5772  1.2561], dtype=float32))"},
    {"deg2rad", deg2rad, R"(Degrees as radians.

>>> jt.deg2rad([90, 180])
jt.Var([1.5708 3.1416], dtype=float32))"},
    {"rad2deg", rad2deg, R"(Radians as degrees.

>>> jt.rad2deg(jt.atan2([1, 0], [1, -1]))
jt.Var([ 45. 180.], dtype=float32))"},
    {"sin", sin, R"(The sine of radians.

>>> jt.sin([0, 1])
jt.Var([0.     0.8415], dtype=float32))"},
    {"cos", cos, R"(The cosine of radians.

>>> jt.cos([0, 1])
jt.Var([1.     0.5403], dtype=float32))"},
    {"tan", tan, R"(The tangent of radians.

>>> jt.tan([0, 1])
jt.Var([0.     1.5574], dtype=float32))"},
    {"asin", asin, R"(The inverse sine.

>>> jt.asin([0, 0.5])
jt.Var([0.     0.5236], dtype=float32))"},
    {"acos", acos, R"(The inverse cosine.

>>> jt.acos([0, 0.5])
jt.Var([1.5708 1.0472], dtype=float32))"},
    {"atan", atan, R"(The inverse tangent.

>>> jt.atan([0, 1])
jt.Var([0.     0.7854], dtype=float32))"},
    {"sinh", sinh, R"(The hyperbolic sine.

>>> jt.sinh([0, 1])
jt.Var([0.     1.1752], dtype=float32))"},
    {"cosh", cosh, R"(The hyperbolic cosine.

>>> jt.cosh([0, 1])
jt.Var([1.     1.5431], dtype=float32))"},
    {"tanh", tanh, R"(The hyperbolic tangent.

>>> jt.tanh([0, 1])
jt.Var([0.     0.7616], dtype=float32))"},
    {"asinh", asinh, R"(The inverse hyperbolic sine.

>>> jt.asinh([0, 1])
jt.Var([0.     0.8814], dtype=float32))"},
    {"acosh", acosh, R"(The inverse hyperbolic cosine.

>>> jt.acosh([1, 10])
jt.Var([0.     2.9932], dtype=float32))"},
    {"atanh", atanh, R"(The inverse hyperbolic tangent.

>>> jt.atanh([0, 0.5])
jt.Var([0.     0.5493], dtype=float32))"},
    {"isnan", isnan, R"(True where x is NaN.

>>> jt.isnan(jt.array([-1, 0, 1]) / jt.array([0, 0, 0]))
jt.Var([False  True False], dtype=bool))"},
    {"isinf", isinf, R"(True where x is infinite.

>>> jt.isinf(jt.array([-1, 0, 1]) / jt.array([0, 0, 0]))
jt.Var([ True False  True], dtype=bool))"},
    {"isposinf", isposinf, R"(True where x is plus infinity.

>>> jt.isposinf(jt.array([-1, 0, 1]) / jt.array([0, 0, 0]))
jt.Var([False False  True], dtype=bool))"},
    {"isneginf", isneginf, R"(True where x is minus infinity.

>>> jt.isneginf(jt.array([-1, 0, 1]) / jt.array([0, 0, 0]))
jt.Var([ True False False], dtype=bool))"},
    {"isfinite", isfinite, R"(True where x is neither infinite nor NaN.

>>> jt.isfinite(jt.array([-1, 0, 1]) / jt.array([0, 0, 0]))
jt.Var([False False False], dtype=bool))"},
};

constexpr Row<Var(const Operand&, const Operand&)> kBinary[] = {
    {"multiply", multiply, R"(x * y.

>>> jt.multiply([-7, 1, 7], 2)
jt.Var([-14   2  14], dtype=int32))"},
    {"floor_divide", floor_divide, R"(x // y, an integer even for floats. An integer divided by 0 gives 0.

>>> jt.floor_divide([-7, 1, 7], 2)
jt.Var([-4  0  3], dtype=int32))"},
    {"mod", mod, R"(x % y, which has the sign of y.

>>> jt.mod([-7, 1, 7], 2)
jt.Var([1 1 1], dtype=int32))"},
    {"fmod", fmod, R"(The remainder that has the sign of x, as in C.

>>> jt.fmod([-7, 1, 7], 2)
jt.Var([-1  1  1], dtype=int32))"},
    {"div_no_nan", div_no_nan, R"(x / y, but 0 where y is 0, in the gradient too.

>>> jt.div_no_nan([1, 1], [2, 0])
jt.Var([0.5 0. ], dtype=float32))"},
    {"pow", pow, R"(x ** y.

>>> jt.pow([-7, 1, 7], 2)
jt.Var([49  1 49], dtype=int32))"},
    {"maximum", maximum, R"(The larger of each pair. NaN wins, and a tie's gradient goes to y.

>>> jt.maximum([-7, 1, 7], 2)
jt.Var([2 2 7], dtype=int32))"},
    {"minimum", minimum, R"(The smaller of each pair. NaN wins, and a tie's gradient goes to y.

>>> jt.minimum([-7, 1, 7], 2)
jt.Var([-7  1  2], dtype=int32))"},
    {"bitwise_and", bitwise_and, R"(x & y.

>>> jt.bitwise_and([12, 10], 6)
jt.Var([4 2], dtype=int32))"},
    {"bitwise_or", bitwise_or, R"(x | y.

>>> jt.bitwise_or([12, 10], 6)
jt.Var([14 14], dtype=int32))"},
    {"bitwise_xor", bitwise_xor, R"(x ^ y.

>>> jt.bitwise_xor([12, 10], 6)
jt.Var([10 12], dtype=int32))"},
    {"left_shift", left_shift, R"(x << y.

>>> jt.left_shift([-8, 8], 2)
jt.Var([-32  32], dtype=int32))"},
    {"right_shift", right_shift, R"(x >> y.

>>> jt.right_shift([-8, 8], 2)
jt.Var([-2  2], dtype=int32))"},
    {"logical_and", logical_and, R"(True where neither is 0.

>>> jt.logical_and([0, 0, 2], [0, 1, 1])
jt.Var([False False  True], dtype=bool))"},
    {"logical_or", logical_or, R"(True where either is not 0.

>>> jt.logical_or([0, 0, 2], [0, 1, 1])
jt.Var([False  True  True], dtype=bool))"},
    {"logical_xor", logical_xor, R"(True where exactly one is not 0.

>>> jt.logical_xor([0, 0, 2], [0, 1, 1])
jt.Var([False  True False], dtype=bool))"},
    {"equal", equal, R"(x == y.

>>> jt.equal([1, 2, 3], 2)
jt.Var([False  True False], dtype=bool))"},
    {"not_equal", not_equal, R"(x != y.

>>> jt.not_equal([1, 2, 3], 2)
jt.Var([ True False  True], dtype=bool))"},
    {"less", less, R"(x < y.

>>> jt.less([1, 2, 3], 2)
jt.Var([ True False False], dtype=bool))"},
    {"less_equal", less_equal, R"(x <= y.

>>> jt.less_equal([1, 2, 3], 2)
jt.Var([ True  True False], dtype=bool))"},
    {"greater", greater, R"(x > y.

>>> jt.greater([1, 2, 3], 2)
jt.Var([False False  True], dtype=bool))"},
    {"greater_equal", greater_equal, R"(x >= y.

>>> jt.greater_equal([1, 2, 3], 2)
jt.Var([False  True  True], dtype=bool))"},
};

template <Var (*op)(const Operand&, const Operand&)>
Var with_alpha(const Operand& x, const Operand& y, const std::optional<Operand>& alpha) {
  return mixed_result(Work::arithmetic, alpha ? op(x, y * *alpha) : op(x, y), x, y);
}

void bind_arithmetic(Api& api) {
  api.modifier("add", with_alpha<add>, "x", "y"_a, nb::kw_only(), "alpha"_a = nb::none(), R"(x + y, or x + alpha * y.

>>> jt.add([5, 7], [1, 2], alpha=10)
jt.Var([15 27], dtype=int32))");
  api.modifier("subtract", with_alpha<subtract>, "x", "y"_a, nb::kw_only(), "alpha"_a = nb::none(),
               R"(x - y, or x - alpha * y.

>>> jt.subtract([5, 7], [1, 2], alpha=10)
jt.Var([ -5 -13], dtype=int32))");
  api.modifier(
      "divide",
      [](const Operand& x, const Operand& y, std::optional<std::string_view> mode) {
        return mixed_result(Work::arithmetic, mode ? rounded_divide(x, y, *mode) : x / y, x, y);
      },
      "x", "y"_a, nb::kw_only(), "rounding_mode"_a = nb::none(),
      "x / y, a float even for integers. Rounded by \"trunc\" or \"floor\", integers stay integers and floats floats."
      R"(

>>> jt.divide([-7, 7], 2)
jt.Var([-3.5  3.5], dtype=float32)
>>> jt.divide([-7, 7], 2, rounding_mode="trunc")
jt.Var([-3  3], dtype=int32))");
  api.modifier("addcmul", addcmul, "x", "a"_a, "b"_a, "value"_a = 1, R"(x + value * a * b.

>>> jt.addcmul([1, 1], [6, 8], [3, 2], value=10)
jt.Var([181 161], dtype=int32))");
  api.modifier("addcdiv", addcdiv, "x", "a"_a, "b"_a, "value"_a = 1, R"(x + value * a / b.

>>> jt.addcdiv([1, 1], [6, 8], [3, 2], value=10)
jt.Var([21. 41.], dtype=float32))");
  api.method("hypot", static_cast<Var (*)(const Operand&, const Operand&)>(hypot), "a", "b"_a,
             R"(sqrt(a * a + b * b), without overflow.

>>> jt.hypot([3, 5], [4, 12])
jt.Var([ 5. 13.], dtype=float32))");
  api.method("igamma", igamma, "alpha", "x"_a, R"(The regularised lower incomplete gamma function.

>>> jt.igamma(1, [0, 1])
jt.Var([0.     0.6321], dtype=float32))");
  api.method(
      "all_equal", [](const Var& a, const Var& b) { return to_item("all_equal", all(equal(a, b))).is(Py_True); }, "a",
      "b"_a, R"(Whether all elements are equal, as a Python bool. It syncs.

>>> jt.all_equal([1, 2], [1, 2])
True)");
  api.method("quantize", quantize, "x", "scale"_a, "zero_point"_a = 0, "dtype"_a = "int8", "dim"_a = nb::none(),
             "rint(x / scale) + zero_point, saturated to an integer dtype. With `dim`, both may vary along that axis."
             R"(

>>> jt.quantize([-1.0, 0.3, 100], 0.25)
jt.Var([ -4   1 127], dtype=int8))");
  api.method("dequantize", dequantize, "q", "scale"_a, "zero_point"_a = 0, "dim"_a = nb::none(),
             R"((q - zero_point) * scale, in float32. With `dim`, both may vary along that axis.

>>> jt.dequantize([-4, 1, 127], 0.25)
jt.Var([-1.    0.25 31.75], dtype=float32))");
}

}  // namespace

void bind_elementwise(Api& api) {
  for (const auto& [name, op, doc] : kUnary) api.modifier(name, mixed(work_of(name), op), "x", doc);
  for (const auto& [name, op, doc] : kBinary) api.modifier(name, mixed(work_of(name), op), "x", "y"_a, doc);
  bind_arithmetic(api);
  api.method("atan2", static_cast<Var (*)(const Operand&, const Operand&)>(atan2), "y", "x"_a,
             R"(The angle of the point (x, y), from -pi to pi.

>>> jt.atan2([1, 0], [1, -1])
jt.Var([0.7854 3.1416], dtype=float32))");

  api.method("cast", cast, "x", "op"_a, R"(Converts to a dtype. Floats are cut towards zero.

>>> jt.cast([-1.7, 2.5], "int8")
jt.Var([-1  2], dtype=int8))");
  api.method(
      "type_as", [](const Var& a, const Var& b) { return cast(a, b.dtype()); }, "a", "b"_a,
      R"(Converts to the dtype of b.

>>> jt.type_as([1, 2], [0.5])
jt.Var([1. 2.], dtype=float32))");
  api.method("unary", unary, "x", "op"_a, R"(The operator of one operand that has this name.

>>> jt.unary([-1, 2], "abs")
jt.Var([1 2], dtype=int32))");
  api.method("unary", cast, "x", "op"_a, "Converts to a dtype.");
  api.method("binary", binary, "x", "y"_a, "p"_a, R"(The operator of two operands that has the name `p`.

>>> jt.binary([1, 5], 3, "maximum")
jt.Var([3 5], dtype=int32))");

  const NamedExample choices[] = {
      {"ternary", R"(>>> jt.ternary([True, False], [1, 2], 9)
jt.Var([1 9], dtype=int32))"},
      {"where", R"(>>> jt.where([True, False], [1, 2], 9)
jt.Var([1 9], dtype=int32))"},
  };
  for (const auto& [name, example] : choices) {
    api.method(name, ternary, "cond", "x"_a, "y"_a, docstring("x where `cond` is not 0, and y elsewhere.", example));
  }
  api.method(
      "where", [](const Var& condition, Dtype dtype) { return tuple_of(where(condition, dtype)); }, "cond",
      "dtype"_a = "int32", "The places of the elements that are not 0, as a vector for each axis. It syncs.");
  api.modifier("masked_fill", masked_fill, "x", "mask"_a, "value"_a,
               R"(`value` where `mask` is true, in the dtype of x.

>>> jt.masked_fill([1, 2], [True, False], 9)
jt.Var([9 2], dtype=int32))");
  api.modifier("clamp", clamp, "x", "min_v"_a = nb::none(), "max_v"_a = nb::none(), R"(Limits x on one side or both.

>>> jt.clamp([1.0, 5.0, 9.0], 2, 6)
jt.Var([2. 5. 6.], dtype=float32))");
  constexpr double kFar = 1e300;
  api.method("safe_clip", safe_clip, "x", "left"_a = -kFar, "right"_a = kFar,
             R"(A clamp that passes the whole gradient.

>>> jt.safe_clip([1.0, 5.0, 9.0], 2, 6)
jt.Var([2. 5. 6.], dtype=float32))");
}

}  // namespace jute::python
