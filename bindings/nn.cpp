/// The functions of `jute.nn` and `jute.attention`, and matrix products.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bindings/api.h"
#include "ops/activation.h"
#include "ops/attention.h"
#include "ops/convolution.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/interpolate.h"
#include "ops/loss.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/promotion.h"
#include "ops/random.h"

namespace jute::python {
namespace {

using MaybeOperand = std::optional<Operand>;
using Name = std::string_view;

/// Dropout with one draw for each place of the first `rank` axes.
Var dropout_of_slices(const Var& x, double p, bool is_train, int rank) {
  Shape mask = x.shape();
  for (int axis = std::max(rank, 0); axis < x.rank(); ++axis) mask[axis] = 1;
  return is_train ? dropout(x, p, mask) : x;
}

void bind_activations(Api& api) {
  const struct {
    const char* name;
    Var (*op)(const Var&);
    const char* doc;
  } plain[] = {
      {"relu", relu, "max(x, 0). Its gradient at 0 is 0."},
      {"relu6", relu6, "x, limited to between 0 and 6."},
      {"silu", silu, "x * sigmoid(x)."},
      {"mish", mish, "x * tanh(softplus(x))."},
      {"log_sigmoid", log_sigmoid, "log(sigmoid(x)), without underflow."},
      {"hardsigmoid", hardsigmoid, "relu6(x + 3) / 6."},
      {"hardswish", hardswish, "x * hardsigmoid(x)."},
  };
  for (const auto& [name, op, doc] : plain) api.internal(name, op, "x"_a, doc);
  api.internal("leaky_relu", leaky_relu, "x"_a, "scale"_a = 0.01, "x where it is positive, and scale * x elsewhere.");
  api.internal("elu", elu, "x"_a, "alpha"_a = 1.0, "x where it is positive, and alpha * (exp(x) - 1) elsewhere.");
  api.internal(
      "gelu",
      [](const Var& x, Name approximate) {
        if (approximate != "none" && approximate != "tanh") {
          throw ValueError(fmt::format(R"(gelu: approximate is "{}"; expected "none" or "tanh")", approximate));
        }
        return gelu(x, approximate == "tanh");
      },
      "x"_a, "approximate"_a = "none",
      R"(x times the normal distribution function: exact, or with "tanh" approximate.)");
  api.internal("softplus", softplus, "x"_a, "beta"_a = 1.0, "threshold"_a = 20.0,
               "log(1 + exp(beta * x)) / beta, and x itself where beta * x passes `threshold`.");
  api.internal("hardtanh", hardtanh, "x"_a, "min_val"_a = -1, "max_val"_a = 1, "x, limited on both sides.");
  api.method(
      "softmax", [](const Var& x, const Dims& dim, Flag log) { return log ? log_softmax(x, dim) : softmax(x, dim); },
      "x", "dim"_a = nb::none(), "log"_a = false,
      "exp(x) over its sum along `dim`. With none, over all elements together.");
  api.method("log_softmax", log_softmax, "x", "dim"_a = nb::none(), "The logarithm of `softmax`, without underflow.");

  api.internal(
      "dropout", [](const Var& x, double p, Flag is_train) { return is_train ? dropout(x, p) : x; }, "x"_a, "p"_a = 0.5,
      "is_train"_a = false, "If `is_train`, zeroes elements with probability p, and scales the rest by 1 / (1 - p).");
  api.internal(
      "dropout2d",
      [](const Var& x, double p, Flag is_train) { return dropout_of_slices(x, p, is_train, x.rank() - 2); }, "x"_a,
      "p"_a = 0.5, "is_train"_a = false, "`dropout` of whole channels.");
  api.internal(
      "droppath", [](const Var& x, double p, Flag is_train) { return dropout_of_slices(x, p, is_train, 1); }, "x"_a,
      "p"_a = 0.5, "is_train"_a = false, "`dropout` of whole samples.");
}

void bind_products(Api& api) {
  api.method("matmul", matmul, "a", "b"_a, "The matrix product. Leading axes broadcast, as in NumPy.");
  api.method("bmm", bmm, "a", "b"_a, "`matmul` of batches of matrices.");
  api.internal("matmul_transpose", matmul_transpose, "a"_a, "b"_a, "`matmul` with the last two axes of b swapped.");
  api.internal("linear", linear, "x"_a, "weight"_a, "bias"_a = nb::none(),
               "x [..., in] times `weight` [out, in], plus `bias`.");
  api.internal("embedding", embedding, "input"_a, "weight"_a, "The rows of `weight` that `input` names.");
  api.internal(
      "scaled_dot_product_attention",
      [](const Var& query, const Var& key, const Var& value, const Var& mask, double dropout_p, Flag is_causal,
         std::optional<double> scale) {
        return scaled_dot_product_attention(query, key, value, mask, dropout_p, is_causal, scale);
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0.0, "is_causal"_a = false,
      "scale"_a = nb::none(),
      "softmax(query @ key.t() * scale + attn_mask) @ value, in memory linear in the length. A bool mask is true where "
      "a "
      "query may look. `scale` defaults to 1 / sqrt(query.shape[-1]).");
}

void check_weight(Name op, const Var& weight, int axes) {
  if (weight.rank() != axes + 2) {
    throw ValueError(
        fmt::format("{}: the weight has shape {}; expected {} axes", op, to_string(weight.shape()), axes + 2));
  }
}

void bind_convolutions(Api& api, int axes) {
  api.internal(
      fmt::format("conv{}d", axes).c_str(),
      [axes](const Var& x, const Var& weight, const Var& bias, const Dims& stride, const Dims& padding,
             const Dims& dilation, std::int64_t groups) {
        check_weight("conv", weight, axes);
        return conv(x, weight, bias, {stride, padding, dilation, groups});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
      "Convolves x [N, C, ...] with `weight` [O, C / groups, ...].");
  api.internal(
      fmt::format("conv_transpose{}d", axes).c_str(),
      [axes](const Var& x, const Var& weight, const Var& bias, const Dims& stride, const Dims& padding,
             const Dims& output_padding, std::int64_t groups, const Dims& dilation) {
        check_weight("conv_transpose", weight, axes);
        return conv_transpose(x, weight, bias, {stride, padding, dilation, groups}, output_padding);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "output_padding"_a = 0,
      "groups"_a = 1, "dilation"_a = 1,
      "The transposed convolution of `input` [N, C, ...] with `weight` [C, O / groups, ...].");
}

/// One number stands for every axis.
Dims for_each_axis(Name op, const Dims& given, int axes) {
  if (given.size() != 1 && given.size() != axes) {
    throw ValueError(fmt::format("{}: got {} sizes for {} axes", op, given.size(), axes));
  }
  Dims all = given;
  while (all.size() < axes) all.push_back(given[0]);
  return all;
}

// Pooling gives a Var or a pair, as an argument says.
nb::any alone(const Var& values) { return nb::borrow<nb::any>(wrap(values.alias())); }
nb::any with_indices(const Found& found) {
  return nb::borrow<nb::any>(nb::make_tuple(found.values.alias(), found.indices));
}

nb::any pooled(const Var& x, int axes, Name op, PoolOptions options, bool return_indices) {
  options.kernel = for_each_axis("pool", options.kernel, axes);
  if (options.dilation.empty()) options.dilation = {1};
  return return_indices ? with_indices(pool_with_indices(x, op, options)) : alone(pool(x, op, options));
}

void bind_pooling(Api& api, int axes) {
  api.internal(
      fmt::format("pool{}d", axes).c_str(),
      [axes](const Var& x, const Dims& kernel, Name op, const Dims& padding, const Dims& stride, const Dims& dilation,
             Flag return_indices, Flag ceil_mode, Flag count_include_pad) {
        return pooled(x, axes, op, {kernel, stride, padding, dilation, ceil_mode, count_include_pad}, return_indices);
      },
      "x"_a, "kernel_size"_a, "op"_a, "padding"_a = 0, "stride"_a = nb::none(), "dilation"_a = nb::none(),
      "return_indices"_a = nb::none(), "ceil_mode"_a = false, "count_include_pad"_a = true,
      "The maximum, minimum or mean of each window. The stride defaults to the window's size.");
  api.internal(
      fmt::format("max_pool{}d", axes).c_str(),
      [axes](const Var& x, const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& dilation,
             Flag return_indices, Flag ceil_mode) {
        return pooled(x, axes, "maximum", {kernel, stride, padding, dilation, ceil_mode}, return_indices);
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = nb::none(),
      "return_indices"_a = nb::none(), "ceil_mode"_a = false,
      "The maximum of each window, and perhaps its flat place.");
  api.internal(
      fmt::format("avg_pool{}d", axes).c_str(),
      [axes](const Var& x, const Dims& kernel, const Dims& stride, const Dims& padding, Flag ceil_mode,
             Flag count_include_pad) {
        return pool(x, "mean",
                    {for_each_axis("avg_pool", kernel, axes), stride, padding, {1}, ceil_mode, count_include_pad});
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "The mean of each window.");
}

/// The size of the axes of x [N, C, ...] after scaling.
Dims scaled_size(const Var& x, nb::handle scale_factor) {
  const int axes = x.rank() - 2;
  std::vector<double> factors(std::max(axes, 0));
  double single = 0;
  if (nb::try_cast(scale_factor, single)) {
    std::ranges::fill(factors, single);
  } else if (!nb::try_cast(scale_factor, factors) || std::ssize(factors) != axes) {
    throw ValueError(fmt::format("interpolate: scale_factor is {}; expected one number or {}",
                                 nb::repr(scale_factor).c_str(), axes));
  }
  Dims size;
  for (int axis = 0; axis < axes; ++axis) {
    size.push_back(Scalar(std::floor(static_cast<double>(x.shape()[axis + 2]) * factors[axis])).bits_as(Dtype::int64));
  }
  return size;
}

Var resized(const Var& x, const Dims& size, nb::handle scale_factor, Name mode, Flag align_corners) {
  if (x.rank() < 3) {
    throw ValueError(fmt::format("interpolate: the shape is {}; expected [N, C, ...]", to_string(x.shape())));
  }
  if (size.empty() == scale_factor.is_none()) throw ValueError("interpolate: give either size or scale_factor");
  const Dims wanted = size.empty() ? scaled_size(x, scale_factor) : for_each_axis("interpolate", size, x.rank() - 2);
  return interpolate(x, wanted, mode, align_corners);
}

void bind_resizing(Api& api) {
  api.internal(
      "_adaptive_pool",
      [](const Var& x, Name op, const Dims& size, Flag return_indices) {
        return return_indices ? with_indices(adaptive_pool_with_indices(x, op, size))
                              : alone(adaptive_pool(x, op, size));
      },
      "x"_a, "op"_a, "size"_a, "return_indices"_a);
  api.internal("interpolate", resized, "X"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(),
               "mode"_a = "bilinear", "align_corners"_a.none() = false,
               "Resamples X [N, C, ...]. `mode` is nearest, linear, bilinear, trilinear, bicubic or area.");
  api.internal(
      "resize",
      [](const Var& x, const Dims& size, Name mode, Flag align_corners) {
        return resized(x, size, nb::none(), mode, align_corners);
      },
      "img"_a, "size"_a, "mode"_a = "nearest", "align_corners"_a.none() = false,
      "`interpolate` to a size, by default with the nearest element.");
  api.internal("pad", pad, "x"_a, "padding"_a, "mode"_a = "constant", "value"_a = 0,
               "`padding` holds (before, after) for the last axis, then for the one before it, and so on. `mode` is "
               "constant, reflect, replicate or circular.");
}

/// A norm's weight or bias, which may be a number. The `neutral` one is no Var.
Var affine(const MaybeOperand& given, double neutral, const Shape& shape, const Var& x) {
  if (given && !given->is_number()) return given->var();
  if (!given || given->number().to_double() == neutral) return {};
  return full(shape, given->number(), float_type(x.dtype()));
}

Shape channels_of(const Var& x) { return {x.shape()[std::min(1, x.rank() - 1)]}; }

/// With `times`, it is `batch_norm_over_ranks`.
Var batch_normed(const Var& x, Handle* mean, Handle* variance, const MaybeOperand& weight, const MaybeOperand& bias,
                 Flag training, double momentum, double eps, std::optional<double> times) {
  if ((mean == nullptr) != (variance == nullptr)) {
    throw ValueError("batch_norm: give both running statistics or neither");
  }
  const bool tracks = mean != nullptr;
  const Shape channels = channels_of(x);
  const Var old_mean = tracks ? mean->var() : Var(), old_variance = tracks ? variance->var() : Var();
  const Var scale = affine(weight, 1, channels, x), shift = affine(bias, 0, channels, x);
  BatchNormed result = training && times
                           ? batch_norm_over_ranks(x, old_mean, old_variance, scale, shift, momentum, eps, *times)
                           : batch_norm(x, old_mean, old_variance, scale, shift, training, momentum, eps);
  if (tracks && training) {
    mean->assign(result.running_mean.stopped());
    variance->assign(result.running_var.stopped());
  }
  return std::move(result.output);
}

void bind_norms(Api& api) {
  api.internal(
      "layer_norm",
      [](const Var& x, const Shape& shape, const MaybeOperand& weight, const MaybeOperand& bias, double eps,
         Flag is_affine) {
        if (!is_affine) return layer_norm(x, shape, {}, {}, eps);
        return layer_norm(x, shape, affine(weight, 1, shape, x), affine(bias, 0, shape, x), eps);
      },
      "x"_a, "normalized_shape"_a, "weight"_a = 1, "bias"_a = 0, "eps"_a = 1e-5, "elementwise_affine"_a = true,
      "Normalises over the last axes, whose sizes are `normalized_shape`.");
  api.internal(
      "group_norm",
      [](const Var& x, std::int64_t groups, const MaybeOperand& weight, const MaybeOperand& bias, double eps) {
        return group_norm(x, groups, affine(weight, 1, channels_of(x), x), affine(bias, 0, channels_of(x), x), eps);
      },
      "x"_a, "num_groups"_a, "weight"_a = 1, "bias"_a = 0, "eps"_a = 1e-5,
      "Normalises each sample of x [N, C, ...] over each group of channels.");
  api.internal(
      "instance_norm",
      [](const Var& x, const Var& mean, const Var& variance, const MaybeOperand& weight, const MaybeOperand& bias,
         double /*momentum*/, double eps) {
        if (mean.defined() || variance.defined()) {
          throw ValueError("instance_norm: it keeps no running statistics; pass None");
        }
        return instance_norm(x, affine(weight, 1, channels_of(x), x), affine(bias, 0, channels_of(x), x), eps);
      },
      "x"_a, "running_mean"_a = nb::none(), "running_var"_a = nb::none(), "weight"_a = 1, "bias"_a = 0,
      "momentum"_a = 0.1, "eps"_a = 1e-5,
      "Normalises each channel of each sample. There are no running statistics, so `momentum` does nothing.");
  api.internal(
      "batch_norm", batch_normed, "x"_a, "running_mean"_a.none(), "running_var"_a.none(), "weight"_a = 1, "bias"_a = 0,
      "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5, "sync_weight"_a = nb::none(),
      "Normalises each channel by the running statistics. In `training` it uses the batch's, and moves the running "
      "ones towards them in place. The variance is biased in both. With `sync_weight`, the batch is that of all ranks, "
      "and each sample of this rank counts so many times.");
}

void bind_losses(Api& api) {
  api.internal(
      "cross_entropy_loss", cross_entropy_loss, "output"_a, "target"_a, "weight"_a = nb::none(),
      "ignore_index"_a = nb::none(), "reduction"_a = "mean",
      "The loss of scores [N, C, ...] against class numbers. A class that is out of range counts for nothing.");
  api.internal("nll_loss", nll_loss, "output"_a, "target"_a, "weight"_a = nb::none(), "ignore_index"_a = -100,
               "reduction"_a = "mean", "`cross_entropy_loss` for log-probabilities.");
  api.internal("mse_loss", mse_loss, "output"_a, "target"_a, "reduction"_a = "mean", "The squared difference.");
  api.internal("l1_loss", l1_loss, "output"_a, "target"_a, "reduction"_a = "mean", "The absolute difference.");
  api.internal("smooth_l1_loss", smooth_l1_loss, "y_true"_a, "y_pred"_a, "reduction"_a = "mean", "beta"_a = 1.0,
               "Quadratic in a difference under `beta`, and linear beyond.");
  api.internal(
      "kl_div",
      [](const Var& output, const Var& target, Name reduction, Flag log_target) {
        return kl_div(output, target, reduction, log_target);
      },
      "input"_a, "target"_a, "reduction"_a = "mean", "log_target"_a = false,
      R"(The divergence of `target` from log-probabilities. `reduction` may also be "batchmean".)");
  api.internal(
      "bce_loss",
      [](const Var& output, const Var& target, const Var& weight, Flag size_average) {
        return bce_loss(output, target, weight, size_average ? "mean" : "sum");
      },
      "output"_a, "target"_a, "weight"_a = nb::none(), "size_average"_a = true,
      "Binary cross entropy of probabilities: the mean, or else the sum.");
  api.internal(
      "binary_cross_entropy_with_logits",
      [](const Var& output, const Var& target, const Var& weight, const Var& pos_weight, Flag size_average) {
        return binary_cross_entropy_with_logits(output, target, weight, pos_weight, size_average ? "mean" : "sum");
      },
      "output"_a, "target"_a, "weight"_a = nb::none(), "pos_weight"_a = nb::none(), "size_average"_a = true,
      "`bce_loss` of sigmoid(output), without overflow.");
}

}  // namespace

void bind_nn(Api& api) {
  bind_activations(api);
  bind_products(api);
  for (const int axes : {1, 2, 3}) {
    bind_convolutions(api, axes);
    bind_pooling(api, axes);
  }
  bind_resizing(api);
  bind_norms(api);
  bind_losses(api);
}

}  // namespace jute::python
