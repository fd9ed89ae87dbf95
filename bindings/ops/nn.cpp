/// The functions of `jute.nn` and `jute.attention`, and matrix products.
#include <fmt/core.h>

#include <algorithm>

#include "bindings/glue/api.h"
#include "bindings/glue/mixed_precision.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "ops/index/gather.h"
#include "ops/index/rearrange.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/products.h"
#include "ops/nn/activation.h"
#include "ops/nn/attention.h"
#include "ops/nn/loss.h"
#include "ops/nn/normalization.h"
#include "ops/random/random.h"
#include "ops/shape/movement.h"
#include "runtime/sync/state_updates.h"

namespace jute::python {
namespace {

using MaybeOperand = std::optional<Operand>;
using Name = std::string_view;

/// A Var, or with `return_mask` a pair. No `mask_shape` means x's own.
nb::any dropped(const Var& x, double p, bool is_train, bool return_mask, const Shape& mask_shape) {
  if (!is_train && !return_mask) return nb::borrow<nb::any>(wrap(x.alias()));
  const auto [result, mask] = dropout_with_mask(x, is_train ? p : 0, mask_shape.empty() ? x.shape() : mask_shape);
  return nb::borrow<nb::any>(return_mask ? nb::object(nb::make_tuple(result, mask)) : nb::object(wrap(result)));
}

/// A mask's shape, for one draw at each place of the first `rank` axes.
Shape slices_of(const Var& x, int rank) {
  Shape mask = x.shape();
  for (int axis = std::max(rank, 0); axis < x.rank(); ++axis) mask[axis] = 1;
  return mask;
}

bool is_approximate(Name op, Name approximate) {
  if (approximate != "none" && approximate != "tanh") {
    refuse(op, R"(approximate is "{}"; expected "none" or "tanh")", approximate);
  }
  return approximate == "tanh";
}

void bind_activations(Api& api) {
  const struct {
    const char* name;
    Var (*op)(const Var&);
    const char* doc;
  } plain[] = {
      {"relu", relu, "max(x, 0). Its gradient at 0 is 0."},
      {"relu6", relu6, "x, limited to between 0 and 6."},
      {"mish", mish, "x * tanh(softplus(x))."},
      {"log_sigmoid", log_sigmoid, "log(sigmoid(x)), without underflow."},
      {"hardswish", hardswish, "x * hardsigmoid(x)."},
  };
  for (const auto& [name, op, doc] : plain) api.internal(name, op, "x"_a, doc);
  api.internal("leaky_relu", leaky_relu, "x"_a, "scale"_a = 0.01, "x where it is positive, and scale * x elsewhere.");
  api.internal("elu", elu, "x"_a, "alpha"_a = 1.0, "x where it is positive, and alpha * (exp(x) - 1) elsewhere.");
  api.internal(
      "gelu", [](const Var& x, Name approximate) { return gelu(x, is_approximate("gelu", approximate)); }, "x"_a,
      "approximate"_a = "none", R"(x times the normal distribution function: exact, or with "tanh" approximate.)");
  api.internal("softplus", softplus, "x"_a, "beta"_a = 1.0, "threshold"_a = 20.0,
               "log(1 + exp(beta * x)) / beta, and x itself where beta * x passes `threshold`.");
  api.internal("hardtanh", hardtanh, "x"_a, "min_val"_a = -1, "max_val"_a = 1, "x, limited on both sides.");
  api.internal("silu", silu, "x"_a, "beta"_a = 1.0, "x * sigmoid(beta * x).");
  api.internal("hardsigmoid", hardsigmoid, "x"_a, "slope"_a = 1.0 / 6, "offset"_a = 0.5,
               "slope * x + offset, limited to between 0 and 1.");
  api.internal("prelu", prelu, "x"_a, "weight"_a,
               "`leaky_relu` with one weight, one for each place of axis 1, or weights of higher rank that broadcast.");
  api.internal("glu", glu, "x"_a, "dim"_a = -1, "The first half along `dim` times the sigmoid of the second.");
  api.internal(
      "geglu",
      [](const Var& x, int dim, Name approximate) { return geglu(x, dim, is_approximate("geglu", approximate)); },
      "x"_a, "dim"_a = -1, "approximate"_a = "none", "The first half along `dim` times `gelu` of the second.");
  api.internal("gtu", gtu, "x"_a, "dim"_a = -1, "tanh of the first half along `dim` times the sigmoid of the second.");
  api.method(
      "softmax",
      [](const Var& x, const Dims& dim, Flag log, double eps) { return (log ? log_softmax : softmax)(x, dim, eps); },
      "x", "dim"_a = nb::none(), "log"_a = false, "eps"_a = 0.0,
      "exp(x) over its sum along `dim`. With none, over all elements together. The maximum is subtracted first, and "
      "`eps` is added to the sum.");
  api.method(
      "log_softmax", [](const Var& x, const Dims& dim) { return log_softmax(x, dim); }, "x", "dim"_a = nb::none(),
      "The logarithm of `softmax`, without underflow.");
}

void bind_dropout(Api& api) {
  api.internal(
      "dropout",
      [](const Var& x, double p, Flag is_train, Flag return_mask, const Shape& noise_shape) {
        return dropped(x, p, is_train, return_mask, noise_shape);
      },
      "x"_a, "p"_a = 0.5, "is_train"_a = false, "return_mask"_a = false, "noise_shape"_a = nb::none(),
      "If `is_train`, zeroes elements with probability p, and scales the rest by 1 / (1 - p). The mask is true for "
      "what "
      "is kept, and has `noise_shape`, which broadcasts.");
  for (const int axes : {2, 3}) {
    api.internal(
        fmt::format("dropout{}d", axes).c_str(),
        [axes](const Var& x, double p, Flag is_train, Flag return_mask) {
          return dropped(x, p, is_train, return_mask, slices_of(x, x.rank() - axes));
        },
        "x"_a, "p"_a = 0.5, "is_train"_a = false, "return_mask"_a = false, "`dropout` of whole channels.");
  }
  api.internal(
      "droppath", [](const Var& x, double p, Flag is_train) { return is_train ? dropout(x, p, slices_of(x, 1)) : x; },
      "x"_a, "p"_a = 0.5, "is_train"_a = false, "`dropout` of whole samples.");
}

/// `dims` is how many of a's last axes meet b's first, or a pair that lists the axes of each.
Var contracted_over(const Var& a, const Var& b, nb::handle dims) {
  std::pair<Dims, Dims> axes;
  if (int count = 0; nb::try_cast(dims, count) && count >= 0 && count <= kMaxRank) {
    for (int k = 0; k < count; ++k) {
      axes.first.push_back(k - count);
      axes.second.push_back(k);
    }
  } else if (!nb::try_cast(dims, axes)) {
    refuse("tensordot", "dims is {}; expected a count of axes, or a pair of lists of them", nb::repr(dims).c_str());
  }
  return tensordot(a, b, axes.first, axes.second);
}

void bind_products(Api& api) {
  api.method("matmul", mixed(matmul), "a", "b"_a, "The matrix product. Leading axes broadcast, as in NumPy.");
  api.method("bmm", mixed(bmm), "a", "b"_a, "`matmul` of batches of matrices.");
  for (const char* name : {"matmul_transpose", "bmm_transpose"}) {
    api.internal(name, mixed(matmul_transpose), "a"_a, "b"_a, "`matmul` with the last two axes of b swapped.");
  }
  api.method("addmm", mixed(addmm), "c", "a"_a, "b"_a, "beta"_a = 1, "alpha"_a = 1, "beta * c + alpha * (a @ b).");
  api.method("baddbmm", mixed(addmm), "input", "batch1"_a, "batch2"_a, "beta"_a = 1, "alpha"_a = 1,
             "`addmm` of batches of matrices.");
  api.method("outer", outer, "x", "y"_a, "Each element of x times each of y, with the axes of x and then those of y.");
  api.method("cross", cross, "input", "other"_a, "dim"_a = -1,
             "The cross product of the vectors of size 3 along `dim`.");
  api.method("kron", kron, "a", "b"_a, "The Kronecker product.");
  api.method("tensordot", contracted_over, "a", "b"_a, "dims"_a = 2,
             "Sums products over the last `dims` axes of a and the first of b, or over a pair of lists of axes.");
  api.internal("bilinear", bilinear, "in1"_a, "in2"_a, "weight"_a, "bias"_a = nb::none(),
               "in1 @ weight[k] @ in2 + bias[k] for each k, with vectors along the last axes.");
  api.internal(
      "one_hot",
      [](const Var& x, std::int64_t classes, int dim, Scalar on, Scalar off) {
        return one_hot(x, classes == -1 ? std::nullopt : std::optional(classes), dim, on, off);
      },
      "x"_a, "num_classes"_a = -1, "dim"_a = -1, "on_value"_a = 1, "off_value"_a = 0,
      "A new axis with `on_value` at the place that x names. Float values give floats. Without `num_classes` it "
      "syncs.");
  api.internal("linear", mixed(linear), "x"_a, "weight"_a, "bias"_a = nb::none(),
               "x [..., in] times `weight` [out, in], plus `bias`.");
  api.internal("embedding", embedding, "input"_a, "weight"_a, "The rows of `weight` that `input` names.");
  api.internal(
      "scaled_dot_product_attention",
      [](const Var& query, const Var& key, const Var& value, const Var& mask, double dropout_p, Flag is_causal,
         std::optional<double> scale) {
        return mixed_product(scaled_dot_product_attention, query, key, value, mask, dropout_p, is_causal, scale);
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0.0, "is_causal"_a = false,
      "scale"_a = nb::none(),
      "softmax(query @ key.t() * scale + attn_mask) @ value, in memory linear in the length. A bool mask is true where "
      "a "
      "query may look. `scale` defaults to 1 / sqrt(query.shape[-1]).");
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
    note_state_update(old_mean, result.running_mean);
    note_state_update(old_variance, result.running_var);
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
      [](const Var& output, const Var& target, const Var& weight, Flag size_average, std::optional<Name> reduction) {
        return bce_loss(output, target, weight, reduction.value_or(size_average ? "mean" : "sum"));
      },
      "output"_a, "target"_a, "weight"_a = nb::none(), "size_average"_a = true, "reduction"_a = nb::none(),
      "Binary cross entropy of probabilities: the mean, or else the sum, unless a `reduction` is named.");
  api.internal(
      "binary_cross_entropy_with_logits",
      [](const Var& output, const Var& target, const Var& weight, const Var& pos_weight, Flag size_average,
         std::optional<Name> reduction) {
        return binary_cross_entropy_with_logits(output, target, weight, pos_weight,
                                                reduction.value_or(size_average ? "mean" : "sum"));
      },
      "output"_a, "target"_a, "weight"_a = nb::none(), "pos_weight"_a = nb::none(), "size_average"_a = true,
      "reduction"_a = nb::none(), "`bce_loss` of sigmoid(output), without overflow.");
  api.function(
      "ctc_loss",
      [](const Var& log_probs, const Var& targets, const Var& input_lengths, const Var& target_lengths,
         std::int64_t blank, Name reduction, Flag zero_infinity, Flag merge_repeated) {
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, {blank, zero_infinity, merge_repeated},
                        reduction);
      },
      "log_probs"_a, "targets"_a, "input_lengths"_a, "target_lengths"_a, "blank"_a = 0, "reduction"_a = "mean",
      "zero_infinity"_a = false, "merge_repeated"_a = true,
      "Minus the log-probability that `log_probs` [T, N, C] spell `targets` [N, S]. The mean is over the batch alone. "
      "With "
      "`zero_infinity`, labels that need more frames than there are cost 0.");
}

}  // namespace

void bind_nn(Api& api) {
  bind_activations(api);
  bind_dropout(api);
  bind_products(api);
  bind_norms(api);
  bind_losses(api);
}

}  // namespace jute::python
