/// Elementwise operators and casts, from ops/core/.
#include "ops/core/elementwise.h"

#include <fmt/core.h>

#include <span>
#include <string>

#include "bindings/glue/api.h"
#include "bindings/jittor_rules/elementwise.h"
#include "ops/core/arithmetic.h"
#include "ops/core/special.h"
#include "ops/index/sort.h"
#include "ops/reduce/reduce.h"

namespace jute::python {
namespace {

using jittor::call_yielding, jittor::mixed_result, jittor::Work, jittor::yielding;

auto operator_of(const jittor::UnaryRow& row) {
  return [&row](const TaggedVar& x) { return mixed_result(row.work, row(x), x); };
}

auto operator_of(const jittor::BinaryRow& row) {
  return [&row](const TaggedOperand& x, const TaggedOperand& y) { return mixed_result(row.work, row(x, y), x, y); };
}

/// Binds each row that has a docstring. `others` names the arguments after x.
template <class Row>
void bind_table(Api& api, std::span<const Row> table, const auto&... others) {
  for (const Row& row : table) {
    if (row.doc.empty()) continue;
    const std::string example =
        fmt::format(">>> jt.{}({})\njt.Var({})", row.name, row.example_arguments, row.example_result);
    api.modifier(row.name, operator_of(row), "x", others..., docstring(row.doc, example));
  }
}

template <Var (*op)(const Operand&, const Operand&)>
TaggedVar with_alpha(const TaggedOperand& x, const TaggedOperand& y, const std::optional<TaggedOperand>& alpha) {
  if (!alpha) return mixed_result(Work::arithmetic, call_yielding(op, x, y), x, y);
  return mixed_result(Work::arithmetic, call_yielding(op, x, TaggedVar(call_yielding(multiply, y, *alpha))), x, y);
}

/// `op` is addcmul or addcdiv. Scalars yield first in `term`, which is a * b or a / b, and then in the sum.
template <auto op, Var (*term)(const Operand&, const Operand&)>
Var with_term(const TaggedVar& x, const TaggedOperand& a, const TaggedOperand& b, Scalar value) {
  if (!x.is_scalar && !a.is_scalar && !b.is_scalar) return op(x, a, b, value);
  return call_yielding(add, x, TaggedVar(call_yielding(term, a, b) * value));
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
      [](const TaggedOperand& x, const TaggedOperand& y, std::optional<std::string_view> mode) {
        return mixed_result(Work::arithmetic,
                            mode ? call_yielding(rounded_divide, x, y, *mode) : call_yielding(divide, x, y), x, y);
      },
      "x", "y"_a, nb::kw_only(), "rounding_mode"_a = nb::none(),
      "x / y, a float even for integers. Rounded by \"trunc\" or \"floor\", integers stay integers and floats floats."
      R"(

>>> jt.divide([-7, 7], 2)
jt.Var([-3.5  3.5], dtype=float32)
>>> jt.divide([-7, 7], 2, rounding_mode="trunc")
jt.Var([-3  3], dtype=int32))");
  api.modifier("addcmul", with_term<addcmul, multiply>, "x", "a"_a, "b"_a, "value"_a = 1, R"(x + value * a * b.

>>> jt.addcmul([1, 1], [6, 8], [3, 2], value=10)
jt.Var([181 161], dtype=int32))");
  api.modifier("addcdiv", with_term<addcdiv, divide>, "x", "a"_a, "b"_a, "value"_a = 1, R"(x + value * a / b.

>>> jt.addcdiv([1, 1], [6, 8], [3, 2], value=10)
jt.Var([21. 41.], dtype=float32))");
  api.method("hypot", yielding(hypot), "a", "b"_a,
             R"(sqrt(a * a + b * b), without overflow.

>>> jt.hypot([3, 5], [4, 12])
jt.Var([ 5. 13.], dtype=float32))");
  api.method("igamma", yielding(igamma), "alpha", "x"_a, R"(The regularised lower incomplete gamma function.

>>> jt.igamma(1, [0, 1])
jt.Var([0.     0.6321], dtype=float32))");
  api.module.def("_special_function", special_function, "name"_a, "x"_a, "y"_a = nb::none());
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
  bind_table(api, jittor::unary_rows());
  bind_table(api, jittor::binary_rows(), "y"_a);
  bind_arithmetic(api);
  api.method("atan2", yielding(atan2), "y", "x"_a,
             R"(The angle of the point (x, y), from -pi to pi.

>>> jt.atan2([1, 0], [1, -1])
jt.Var([0.7854 3.1416], dtype=float32))");

  api.method("cast", jittor::cast, "x", "op"_a, R"(Converts to a dtype. Floats are cut towards zero.

>>> jt.cast([-1.7, 2.5], "int8")
jt.Var([-1  2], dtype=int8))");
  api.method(
      "type_as", [](const TaggedVar& a, const Var& b) { return jittor::cast(a, b.dtype()); }, "a", "b"_a,
      R"(Converts to the dtype of b.

>>> jt.type_as([1, 2], [0.5])
jt.Var([1. 2.], dtype=float32))");
  api.method("unary", jittor::unary, "x", "op"_a, R"(The operator of one operand that has this name.

>>> jt.unary([-1, 2], "abs")
jt.Var([1 2], dtype=int32))");
  api.method("unary", jittor::cast, "x", "op"_a, "Converts to a dtype.");
  api.method("binary", jittor::binary, "x", "y"_a, "p"_a, R"(The operator of two operands that has the name `p`.

>>> jt.binary([1, 5], 3, "maximum")
jt.Var([3 5], dtype=int32))");

  const NamedExample choices[] = {
      {"ternary", R"(>>> jt.ternary([True, False], [1, 2], 9)
jt.Var([1 9], dtype=int32))"},
      {"where", R"(>>> jt.where([True, False], [1, 2], 9)
jt.Var([1 9], dtype=int32))"},
  };
  for (const auto& [name, example] : choices) {
    api.method(name, jittor::where, "cond", "x"_a, "y"_a,
               docstring("x where `cond` is not 0, and y elsewhere.", example));
  }
  api.method(
      "where", [](const Var& condition, Dtype dtype) { return tuple_of(where(condition, dtype)); }, "cond",
      "dtype"_a = "int32", "The indices of the elements that are not 0, as a vector for each axis. It syncs.");
  api.modifier("masked_fill", masked_fill, "x", "mask"_a, "value"_a,
               R"(`value` where `mask` is true, in the dtype of x.

>>> jt.masked_fill([1, 2], [True, False], 9)
jt.Var([9 2], dtype=int32))");
  api.modifier("clamp", jittor::clamp, "x", "min_v"_a = nb::none(), "max_v"_a = nb::none(),
               R"(Limits x on one side or both.

>>> jt.clamp([1.0, 5.0, 9.0], 2, 6)
jt.Var([2. 5. 6.], dtype=float32))");
  constexpr double kFar = 1e300;
  api.method("safe_clip", safe_clip, "x", "left"_a = -kFar, "right"_a = kFar,
             R"(A clamp that passes the whole gradient, and gives no infinity.

>>> jt.safe_clip([1.0, 5.0, 9.0], 2, 6)
jt.Var([2. 5. 6.], dtype=float32))");
}

}  // namespace jute::python
