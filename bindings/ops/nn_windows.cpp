/// Operators of ops/nn/ that slide a window: convolution, pooling and patches.
#include <fmt/core.h>

#include <span>

#include "bindings/glue/api.h"
#include "bindings/glue/conventions.h"
#include "bindings/glue/padding.h"
#include "bindings/jittor_rules/mixed_precision.h"
#include "ops/base/checks.h"
#include "ops/nn/convolution.h"
#include "ops/nn/patches.h"
#include "ops/nn/pooling.h"

namespace jute::python {
namespace {

using Name = std::string_view;

void check_weight(Name op, const Var& weight, int axes) {
  if (weight.rank() != axes + 2) {
    throw ValueError(
        fmt::format("{}: the weight has shape {}; expected {} axes", op, to_string(weight.shape()), axes + 2));
  }
}

void bind_conv(Api& api, int axes, const char* example) {
  api.internal(
      fmt::format("conv{}d", axes).c_str(),
      [axes](const Var& x, const Var& weight, const Var& bias, const Dims& stride, const Padding& padding,
             const Dims& dilation, std::int64_t groups) {
        check_weight("conv", weight, axes);
        return jittor::mixed_product(conv, x, weight, bias, {stride, padding, dilation, groups});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
      docstring("Convolves x [N, C, ...] with `weight` [O, C / groups, ...]. `padding` may be a pair for each axis, "
                "valid, same or same_lower.",
                example));
}

void bind_conv_transpose(Api& api, int axes, const char* example) {
  api.internal(
      fmt::format("conv_transpose{}d", axes).c_str(),
      [axes](const Var& x, const Var& weight, const Var& bias, const Dims& stride, const Padding& padding,
             const Dims& output_padding, std::int64_t groups, const Dims& dilation) {
        check_weight("conv_transpose", weight, axes);
        return jittor::mixed_product(conv_transpose, x, weight, bias, {stride, padding, dilation, groups},
                                     output_padding);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "output_padding"_a = 0,
      "groups"_a = 1, "dilation"_a = 1,
      docstring("The transposed convolution of `input` [N, C, ...] with `weight` [C, O / groups, ...].", example));
}

// Pooling returns a Var, or with `return_indices` a pair.
nb::any alone(const Var& values) { return nb::borrow<nb::any>(wrap(values.alias())); }
nb::any with_indices(const Found& found) {
  return nb::borrow<nb::any>(nb::make_tuple(found.values.alias(), found.indices));
}

nb::any pooled(const Var& x, int axes, Name op, PoolOptions options, bool return_indices) {
  options.kernel = for_each_axis("pool", options.kernel, axes);
  if (options.dilation.empty()) options.dilation = {1};
  return return_indices ? with_indices(pool_with_indices(x, op, options)) : alone(pool(x, op, options));
}

void bind_pool(Api& api, int axes, const char* example) {
  api.internal(
      fmt::format("pool{}d", axes).c_str(),
      [axes](const Var& x, const Dims& kernel, Name op, const Padding& padding, const Dims& stride,
             const Dims& dilation, Flag return_indices, Flag ceil_mode, Flag count_include_pad) {
        return pooled(x, axes, op, {kernel, stride, padding, dilation, ceil_mode, count_include_pad}, return_indices);
      },
      "x"_a, "kernel_size"_a, "op"_a, "padding"_a = 0, "stride"_a = nb::none(), "dilation"_a = nb::none(),
      "return_indices"_a = nb::none(), "ceil_mode"_a = false, "count_include_pad"_a = true,
      docstring("The maximum, minimum or mean of each window. The stride defaults to the window's size.", example));
}

void bind_max_pool(Api& api, int axes, const char* example) {
  api.internal(
      fmt::format("max_pool{}d", axes).c_str(),
      [axes](const Var& x, const Dims& kernel, const Dims& stride, const Padding& padding, const Dims& dilation,
             Flag return_indices, Flag ceil_mode) {
        return pooled(x, axes, "maximum", {kernel, stride, padding, dilation, ceil_mode}, return_indices);
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = nb::none(),
      "return_indices"_a = nb::none(), "ceil_mode"_a = false,
      docstring("The maximum of each window, and perhaps its flat index.", example));
}

void bind_avg_pool(Api& api, int axes, const char* example) {
  api.internal(
      fmt::format("avg_pool{}d", axes).c_str(),
      [axes](const Var& x, const Dims& kernel, const Dims& stride, const Padding& padding, Flag ceil_mode,
             Flag count_include_pad) {
        return pool(x, "mean",
                    {for_each_axis("avg_pool", kernel, axes), stride, padding, {1}, ceil_mode, count_include_pad});
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, docstring("The mean of each window.", example));
}

void bind_adaptive_pool(Api& api) {
  api.internal(
      "_adaptive_pool",
      [](const Var& x, Name op, const Dims& size, Flag return_indices, Flag proportional) {
        const Spacing spacing = proportional ? Spacing::proportional : Spacing::even;
        return return_indices ? with_indices(adaptive_pool_with_indices(x, op, size, spacing))
                              : alone(adaptive_pool(x, op, size, spacing));
      },
      "x"_a, "op"_a, "size"_a, "return_indices"_a, "proportional"_a = false);
}

void bind_max_unpool(Api& api, int axes, const char* example) {
  api.internal(
      fmt::format("max_unpool{}d", axes).c_str(),
      [axes](const Var& x, const Var& indices, const Dims& kernel, const Dims& stride, const Dims& padding,
             const Dims& output_size) {
        constexpr Name kOp = "max_unpool";
        if (output_size.size() >= axes) {
          return max_unpool(x, indices, Dims(std::span<const std::int64_t>(output_size).last(axes)));
        }
        if (!output_size.empty() || x.rank() < axes) refuse(kOp, "the input and output_size need {} axes", axes);
        Dims size = for_each_axis(kOp, kernel, axes);
        const Dims steps = for_each_axis(kOp, stride.empty() ? kernel : stride, axes);
        for (int axis = 0; axis < axes; ++axis) {
          size[axis] +=
              (x.shape()[x.rank() - axes + axis] - 1) * steps[axis] - 2 * for_each_axis(kOp, padding, axes)[axis];
        }
        return max_unpool(x, indices, size);
      },
      "input"_a, "indices"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "output_size"_a = nb::none(),
      docstring("Puts the maxima of pooling back at their flat indices, among zeros.", example));
}

void bind_patches(Api& api) {
  api.internal(
      "unfold",
      [](const Var& x, const Dims& kernel, const Dims& dilation, const Padding& padding, const Dims& stride) {
        return unfold(x, {for_each_axis("unfold", kernel, 2), stride, padding, dilation});
      },
      "X"_a, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0, "stride"_a = 1,
      R"(The patches of X [N, C, H, W] as columns, [N, C * taps, windows].

>>> jt.nn.unfold([[[[1, 2, 3]]]], (1, 2))
jt.Var([[[1 2]
  [2 3]]], dtype=int32))");
  api.internal(
      "fold",
      [](const Var& x, const Dims& size, const Dims& kernel, const Dims& dilation, const Padding& padding,
         const Dims& stride) { return fold(x, size, {for_each_axis("fold", kernel, 2), stride, padding, dilation}); },
      "X"_a, "output_size"_a, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0, "stride"_a = 1,
      R"(Adds up columns into the image that `unfold` would take them from.

>>> jt.nn.fold([[[1, 2], [2, 3]]], (1, 3), (1, 2))
jt.Var([[[[1 4 3]]]], dtype=int32))");
  api.internal("local_response_norm", local_response_norm, "x"_a, "size"_a, "alpha"_a = 1e-4, "beta"_a = 0.75,
               "k"_a = 1.0,
               R"(x [N, C, ...] over (k + alpha * m) ** beta, where m is the mean square of the `size` channels around.

>>> jt.nn.local_response_norm([[3.0, 4.0]], 3, alpha=3, beta=0.5, k=0)
jt.Var([[0.6 0.8]], dtype=float32))");
}

/// Converts one operand, or each of a tuple of them.
std::vector<Var> each_of(Name op, nb::handle given) {
  const auto one = [&](nb::handle item) { return operand_var(op, item, Width::narrow); };
  if (!PyTuple_Check(given.ptr())) return {one(given)};
  std::vector<Var> vars;
  for (const nb::handle item : given) vars.push_back(one(item));
  return vars;
}

nb::object packed(const std::vector<Var>& vars, bool as_tuple) {
  return as_tuple ? nb::object(tuple_of(vars)) : nb::object(wrap(vars[0].alias()));
}

/// Adapts a Python function of two Vars, or of two tuples. `function` must outlive the result.
Combiner combiner_of(const nb::callable& function, bool takes_tuples) {
  return [&function, takes_tuples](const std::vector<Var>& a, const std::vector<Var>& b) {
    return each_of("reduce", function(packed(a, takes_tuples), packed(b, takes_tuples)));
  };
}

void bind_custom_reductions(Api& api) {
  api.method(
      "reduce",
      [](nb::handle x, const nb::callable& op, const Dims& dim, Flag keepdims, nb::handle init) {
        const bool many = PyTuple_Check(x.ptr());
        const std::vector<Var> operands = each_of("reduce", x);
        std::vector<Var> initial;
        if (!init.is_none()) {
          // A number goes straight to its operand's dtype, so that it loses nothing by narrowing.
          for (const nb::handle value : PyTuple_Check(init.ptr()) ? nb::borrow(init) : nb::make_tuple(init)) {
            const Dtype dtype = initial.size() < operands.size() ? operands[initial.size()].dtype() : Dtype::float32;
            initial.push_back(to_var("reduce", value, dtype));
          }
        }
        return nb::borrow<nb::any>(packed(reduce_by(operands, combiner_of(op, many), dim, keepdims, initial), many));
      },
      "x", "op"_a, "dim"_a = nb::none(), "keepdims"_a = false, "init"_a = nb::none(),
      "Reduces by an associative function of two Vars, or of two tuples if x is one, as a tree of elementwise steps. "
      "`init` is combined first.");
  api.method(
      "reduce_window",
      [](const Var& x, nb::handle op, const Dims& window, const Dims& strides, const Padding& padding,
         const Dims& dilation, const Dims& base_dilation, Flag ceil_mode, nb::handle init) {
        constexpr Name kOp = "reduce_window";
        const PoolOptions options{window, strides, padding, dilation, ceil_mode};
        if (PyUnicode_Check(op.ptr()) && init.is_none())
          return reduce_window(x, nb::cast<Name>(op), options, base_dilation);
        if (PyCallable_Check(op.ptr()) == 0 || init.is_none()) {
          refuse<TypeError>(kOp, "op should be a name, or a function whose identity is given as init");
        }
        const auto function = nb::borrow<nb::callable>(op);
        return reduce_window_by(x, combiner_of(function, false), to_var(kOp, init, x.dtype()), options, base_dilation);
      },
      "x", "op"_a, "window"_a, "strides"_a = 1, "padding"_a = 0, "dilation"_a = 1, "base_dilation"_a = 1,
      "ceil_mode"_a = false, "init"_a = nb::none(),
      "Reduces each window over the last axes by `op`, as `reduce` does. `base_dilation` first moves the elements "
      "apart. Gaps and padding hold the identity, which for a function is `init`."
      R"(

>>> jt.reduce_window([1, 2, 3, 4], "add", [2], padding=[(1, 0)])
jt.Var([1 3 5 7], dtype=int32))");
}

}  // namespace

void bind_nn_windows(Api& api) {
  bind_conv(api, 1, R"(>>> jt.nn.conv1d([[[1.0, 2.0, 3.0]]], [[[1.0, 10.0]]])
jt.Var([[[21. 32.]]], dtype=float32))");
  bind_conv(api, 2, R"(>>> jt.nn.conv2d(jt.ones(1, 3, 8, 8), jt.ones(4, 3, 3, 3), stride=2, padding="same").shape
[1,4,4,4,])");
  bind_conv(api, 3, R"(>>> jt.nn.conv3d(jt.ones(1, 3, 4, 8, 8), jt.ones(4, 3, 3, 3, 3)).shape
[1,4,2,6,6,])");

  bind_conv_transpose(api, 1, R"(>>> jt.nn.conv_transpose1d([[[1.0, 2.0, 3.0]]], [[[1.0, 10.0]]])
jt.Var([[[ 1. 12. 23. 30.]]], dtype=float32))");
  bind_conv_transpose(api, 2, R"(>>> jt.nn.conv_transpose2d(jt.ones(1, 3, 8, 8), jt.ones(3, 4, 2, 2), stride=2).shape
[1,4,16,16,])");
  bind_conv_transpose(api, 3,
                      R"(>>> jt.nn.conv_transpose3d(jt.ones(1, 3, 4, 8, 8), jt.ones(3, 4, 2, 2, 2), stride=2).shape
[1,4,8,16,16,])");

  bind_pool(api, 1, R"(>>> jt.nn.pool1d([[[1, 4, 3, 2]]], 2, "minimum")
jt.Var([[[1 2]]], dtype=int32))");
  bind_pool(api, 2, R"(>>> jt.nn.pool2d([[[[1, 4], [3, 2]]]], 2, "minimum")
jt.Var([[[[1]]]], dtype=int32))");
  bind_pool(api, 3, R"(>>> jt.nn.pool3d(jt.arange(8).reshape(1, 2, 2, 2), 2, "mean")
jt.Var([[[[3.5]]]], dtype=float32))");

  bind_max_pool(api, 1, R"(>>> jt.nn.max_pool1d([[[1, 4, 3, 2]]], 2)
jt.Var([[[4 3]]], dtype=int32))");
  bind_max_pool(api, 2, R"(>>> jt.nn.max_pool2d([[[[1, 4], [3, 2]]]], 2)
jt.Var([[[[4]]]], dtype=int32))");
  bind_max_pool(api, 3, R"(>>> jt.nn.max_pool3d(jt.arange(8).reshape(1, 2, 2, 2), 2)
jt.Var([[[[7]]]], dtype=int32))");

  bind_avg_pool(api, 1, R"(>>> jt.nn.avg_pool1d([[[1, 4, 3, 2]]], 2)
jt.Var([[[2.5 2.5]]], dtype=float32))");
  bind_avg_pool(api, 2, R"(>>> jt.nn.avg_pool2d([[[[1, 4], [3, 2]]]], 2)
jt.Var([[[[2.5]]]], dtype=float32))");
  bind_avg_pool(api, 3, R"(>>> jt.nn.avg_pool3d(jt.arange(8).reshape(1, 2, 2, 2), 2)
jt.Var([[[[3.5]]]], dtype=float32))");

  bind_max_unpool(api, 1, R"(>>> jt.nn.max_unpool1d([[[4, 3]]], [[[1, 2]]], 2)
jt.Var([[[0 4 3 0]]], dtype=int32))");
  bind_max_unpool(api, 2, R"(>>> jt.nn.max_unpool2d([[[4]]], [[[1]]], 2)
jt.Var([[[0 4]
  [0 0]]], dtype=int32))");
  bind_max_unpool(api, 3, R"(>>> jt.nn.max_unpool3d([[[[4]]]], [[[[1]]]], 2).flatten()
jt.Var([0 4 0 0 0 0 0 0], dtype=int32))");

  bind_adaptive_pool(api);
  bind_patches(api);
  bind_custom_reductions(api);
}

}  // namespace jute::python
