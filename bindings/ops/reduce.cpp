/// Reductions and scans, from ops/reduce/.
#include "ops/reduce/reduce.h"

#include <fmt/core.h>

#include <bit>

#include "bindings/glue/api.h"
#include "bindings/glue/conventions.h"
#include "bindings/jittor_rules/mixed_precision.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/reduce/scan.h"
#include "ops/shape/movement.h"

namespace jute::python {
namespace {

using MaybeDim = std::optional<int>;
using jittor::mixed_result, jittor::scalar_if_single, jittor::Work;

/// Jittor takes `dim` under two names.
Dims either_dim(std::string_view op, const Dims& dim, const Dims& dims) {
  if (!dim.empty() && !dims.empty()) {
    throw TypeError(fmt::format("{}: dim and dims are one argument; give only one", op));
  }
  return dim.empty() ? dims : dim;
}

Dims axes_in(std::uint32_t mask) {
  Dims axes;
  for (; mask != 0; mask &= mask - 1) axes.push_back(std::countr_zero(mask));
  return axes;
}

template <class Reduce>
void bind_reduction(Api& api, const char* name, Reduce op, const std::string& doc) {
  api.method(
      name,
      [name, op](const TaggedVar& x, const Dims& dim, Flag keepdims, const Dims& dims, Flag keepdim) {
        return mixed_result(Work::reduction,
                            scalar_if_single(op(x, either_dim(name, dim, dims), either(keepdims, keepdim))), x);
      },
      "x", "dim"_a = nb::none(), "keepdims"_a = false, nb::kw_only(), "dims"_a = nb::none(), "keepdim"_a = false, doc);
  api.method(
      name,
      [op](const TaggedVar& x, std::uint32_t dims_mask, std::uint32_t keepdims_mask) {
        const TaggedVar kept = dims_mask == 0 ? x : scalar_if_single(op(x, axes_in(dims_mask), KeepDims::yes));
        const Dims dropped = axes_in(dims_mask & ~keepdims_mask);
        return mixed_result(Work::reduction, {dropped.empty() ? Var(kept) : squeeze(kept, dropped), kept.is_scalar}, x);
      },
      "x", nb::kw_only(), "dims_mask"_a, "keepdims_mask"_a, "The same, with a bit for each axis.");
}

void bind_reductions(Api& api) {
  const struct {
    const char* name;
    Var (*op)(const Var&, const Dims&, KeepDims);
    const char* doc;
  } reductions[] = {
      {"sum", jittor::sum, R"(The sum over `dim`, or over everything. Bools and narrow integers give int32.

>>> jt.sum([[1, 3], [2, 6]], 1)
jt.Var([4 8], dtype=int32))"},
      {"prod", jittor::prod, R"(The product over `dim`, or over everything.

>>> jt.prod([[1, 3], [2, 6]], 1)
jt.Var([ 3 12], dtype=int32))"},
      {"mean", mean, R"(The mean over `dim`, or over everything.

>>> jt.mean([[1, 3], [2, 6]], 1)
jt.Var([2. 4.], dtype=float32))"},
      {"max", jittor::max, R"(The largest values, without their indices. NaN wins, and ties share the gradient.

>>> jt.max([[1, 3], [2, 6]], 1)
jt.Var([3 6], dtype=int32))"},
      {"min", jittor::min, R"(The smallest values, without their indices. NaN wins, and ties share the gradient.

>>> jt.min([[1, 3], [2, 6]], 1)
jt.Var([1 2], dtype=int32))"},
      {"amax", max, R"(`max`, in the dtype of x.

>>> jt.amax([[1, 3], [2, 6]], 1)
jt.Var([3 6], dtype=int32))"},
      {"amin", min, R"(`min`, in the dtype of x.

>>> jt.amin([[1, 3], [2, 6]], 1)
jt.Var([1 2], dtype=int32))"},
      {"count_nonzero", count_nonzero, R"(How many elements are not 0.

>>> jt.count_nonzero([[0, 3], [2, 6]], 1)
jt.Var([1 2], dtype=int32))"},
      {"any", any, R"(Whether any element is not 0.

>>> jt.any([[True, False], [True, True]], 1)
jt.Var([ True  True], dtype=bool))"},
      {"all", all, R"(Whether every element is not 0.

>>> jt.all([[True, False], [True, True]], 1)
jt.Var([False  True], dtype=bool))"},
      {"logsumexp", logsumexp, R"(log(sum(exp(x))), without overflow.

>>> jt.logsumexp([[1, 3], [2, 6]], 1)
jt.Var([3.1269 6.0181], dtype=float32))"},
      {"std", stddev, R"(The unbiased standard deviation, with the variance raised to at least 1e-6.

>>> jt.std([[1, 3], [2, 6]], 1)
jt.Var([1.4142 2.8284], dtype=float32))"},
  };
  for (const auto& [name, op, doc] : reductions) bind_reduction(api, name, op, doc);

  const NamedExample by_name[] = {
      {"reduce_add", R"(>>> jt.reduce_add([[1, 3], [2, 6]], 1)
jt.Var([4 8], dtype=int32))"},
      {"reduce_multiply", R"(>>> jt.reduce_multiply([[1, 3], [2, 6]], 1)
jt.Var([ 3 12], dtype=int32))"},
      {"reduce_maximum", R"(>>> jt.reduce_maximum([[1, 3], [2, 6]], 1)
jt.Var([3 6], dtype=int32))"},
      {"reduce_minimum", R"(>>> jt.reduce_minimum([[1, 3], [2, 6]], 1)
jt.Var([1 2], dtype=int32))"},
      {"reduce_logical_and", R"(>>> jt.reduce_logical_and([[True, False], [True, True]], 1)
jt.Var([0 1], dtype=int32))"},
      {"reduce_logical_or", R"(>>> jt.reduce_logical_or([[True, False], [True, True]], 1)
jt.Var([1 1], dtype=int32))"},
      {"reduce_logical_xor", R"(>>> jt.reduce_logical_xor([[True, False], [True, True]], 1)
jt.Var([1 0], dtype=int32))"},
      {"reduce_bitwise_and", R"(>>> jt.reduce_bitwise_and([12, 6])
jt.Var([4], dtype=int32))"},
      {"reduce_bitwise_or", R"(>>> jt.reduce_bitwise_or([12, 6])
jt.Var([14], dtype=int32))"},
      {"reduce_bitwise_xor", R"(>>> jt.reduce_bitwise_xor([12, 6])
jt.Var([10], dtype=int32))"},
  };
  for (const auto& [name, example] : by_name) {
    const char* op = name + std::string_view("reduce_").size();
    bind_reduction(
        api, name, [op](const Var& x, const Dims& dims, KeepDims keep) { return jittor::reduce(x, op, dims, keep); },
        docstring("`reduce` with the operator in this name. Bools give int32.", example));
  }
  api.method(
      "reduce",
      [](const TaggedVar& x, std::string_view op, const Dims& dim, Flag keepdims, const Dims& dims, Flag keepdim) {
        Var result = jittor::reduce(x, op, either_dim("reduce", dim, dims), either(keepdims, keepdim));
        return mixed_result(Work::reduction, scalar_if_single(std::move(result)), x);
      },
      "x", "op"_a, "dim"_a = nb::none(), "keepdims"_a = false, nb::kw_only(), "dims"_a = nb::none(),
      "keepdim"_a = false, R"(Reduces by add, multiply, maximum, minimum, mean, or a logical_ or bitwise_ and, or, xor.

>>> jt.reduce([[1, 3], [2, 6]], "add", 0)
jt.Var([3 9], dtype=int32)
>>> jt.reduce([1, 2, 3], lambda a, b: a + b + a * b)
jt.Var([23], dtype=int32))");
  api.method(
      "var",
      [](const Var& x, const Dims& dim, const Dims& dims, Flag unbiased, Flag keepdims, Flag keepdim) {
        return scalar_if_single(var(x, either_dim("var", dim, dims), unbiased, either(keepdims, keepdim)));
      },
      "x", "dim"_a = nb::none(), "dims"_a = nb::none(), "unbiased"_a = false, "keepdims"_a = false, "keepdim"_a = false,
      R"(The variance, which is biased by default.

>>> jt.var([[1, 3], [2, 6]], 1)
jt.Var([1. 4.], dtype=float32))");
  api.method(
      "norm",
      [](const Var& x, double p, const Dims& dim, Flag keepdims, double eps, Flag keepdim) {
        return scalar_if_single(norm(x, p, dim, either(keepdims, keepdim), eps));
      },
      "x", "p"_a = 2, "dim"_a.none() = -1, "keepdims"_a = false, "eps"_a = 0.0, "keepdim"_a = false,
      "The p-norm, along the last axis by default. The gradient at 0 is 0. The sum under the root is raised to at "
      "least `eps`."
      R"(

>>> jt.norm([3, 4])
jt.Var([5.], dtype=float32))");
}

void bind_scans(Api& api) {
  const struct {
    const char* name;
    decltype(cumsum)* op;
    int neutral;
    const char* example;
  } scans[] = {
      {"cumsum", cumsum, 0, R"(>>> jt.cumsum([2, 3, 4])
jt.Var([2 5 9], dtype=int32)
>>> jt.cumsum([2, 3, 4], exclusive=True, reverse=True)
jt.Var([7 4 0], dtype=int32))"},
      {"cumprod", cumprod, 1, R"(>>> jt.cumprod([2, 3, 4])
jt.Var([ 2  6 24], dtype=int32)
>>> jt.cumprod([2, 3, 4], exclusive=True, reverse=True)
jt.Var([12  4  1], dtype=int32))"},
  };
  for (const auto& [name, op, neutral, example] : scans) {
    api.method(
        name,
        [op, neutral](const Var& x, MaybeDim dim, Flag exclusive, Flag reverse) {
          return scan_with(op, neutral, jittor::for_scan(x), dim.value_or(-1), exclusive, reverse);
        },
        "x", "dim"_a = nb::none(), "exclusive"_a = false, "reverse"_a = false,
        docstring("The running result along `dim`, by default the last axis. It may leave out each element itself, and "
                  "may run from the end.",
                  example));
  }
  const FamilyMember<decltype(cummax)> extremes[] = {
      {"cummax", cummax, R"(>>> jt.cummax([2, 5, 3])
(jt.Var([2 5 5], dtype=int32), jt.Var([0 1 1], dtype=int32)))"},
      {"cummin", cummin, R"(>>> jt.cummin([2, 5, 1])
(jt.Var([2 2 1], dtype=int32), jt.Var([0 0 2], dtype=int32)))"},
  };
  for (const auto& [name, op, example] : extremes) {
    api.method(
        name, [op](const Var& x, int dim) { return values_first(op(x, dim)); }, "x", "dim"_a = -1,
        docstring("(values, indices) of the running extremes along `dim`, the last of ties. NaN wins.", example));
  }
}

void bind_arg_reductions(Api& api) {
  const FamilyMember<decltype(argmax)> extremes[] = {
      {"argmax", argmax, R"(>>> jt.argmax([3, 9, 1], 0)
(jt.Var([1], dtype=int32), jt.Var([9], dtype=int32)))"},
      {"argmin", argmin, R"(>>> jt.argmin([3, 9, 1], 0)
(jt.Var([2], dtype=int32), jt.Var([1], dtype=int32)))"},
  };
  for (const auto& [name, op, example] : extremes) {
    api.method(
        name,
        [op](const Var& x, MaybeDim dim, Flag keepdims, Flag keepdim) {
          return indices_first(op(x, dim, either(keepdims, keepdim)));
        },
        "x", "dim"_a.none(), "keepdims"_a = false, "keepdim"_a = false,
        docstring("(indices, values) of the extremes along `dim`, the first of ties. With None, x is flattened.",
                  example));
  }
  api.method(
      "arg_reduce",
      [](const Var& x, std::string_view op, MaybeDim dim, Flag keepdims) {
        return indices_first(arg_reduce(x, op, dim, keepdims));
      },
      "x", "op"_a, "dim"_a.none(), "keepdims"_a = false, R"(`argmax` or `argmin`, as `op` is "max" or "min".

>>> jt.arg_reduce([3, 9, 1], "max", 0)
(jt.Var([1], dtype=int32), jt.Var([9], dtype=int32)))");
}

}  // namespace

void bind_reduce(Api& api) {
  bind_reductions(api);
  bind_scans(api);
  bind_arg_reductions(api);
}

}  // namespace jute::python
