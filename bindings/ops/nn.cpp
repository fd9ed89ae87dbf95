/// Activations, dropout, attention, norms and losses, from ops/nn/.
#include <fmt/core.h>

#include <algorithm>

#include "bindings/glue/api.h"
#include "bindings/jittor_rules/mixed_precision.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "ops/nn/activation.h"
#include "ops/nn/attention.h"
#include "ops/nn/distance.h"
#include "ops/nn/embedding_bag.h"
#include "ops/nn/loss.h"
#include "ops/nn/normalization.h"
#include "runtime/sync/state_updates.h"

namespace jute::python {
namespace {

using MaybeOperand = std::optional<Operand>;
using Name = std::string_view;
using jittor::call_loss, jittor::class_loss, jittor::loss, jittor::yielding;

/// Applies dropout. Returns a Var, or with `return_mask` the pair (result, mask). An empty `mask_shape` means x's own.
nb::any dropped(const TaggedVar& x, double p, bool is_train, bool return_mask, const Shape& mask_shape) {
  if (!is_train && !return_mask) return nb::borrow<nb::any>(wrap({x.alias(), x.is_scalar}));
  const auto [result, mask] = dropout_with_mask(x, is_train ? p : 0, mask_shape.empty() ? x.shape() : mask_shape);
  return nb::borrow<nb::any>(return_mask ? nb::object(nb::make_tuple(result, mask)) : nb::object(wrap(result)));
}

/// Returns the shape of a mask that varies along the first `rank` axes of x, and broadcasts along the others.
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
      {"relu", relu, R"(max(x, 0). Its gradient at 0 is 0.

>>> jt.nn.relu([-1.0, 0.0, 7.0])
jt.Var([0. 0. 7.], dtype=float32))"},
      {"relu6", relu6, R"(x, limited to between 0 and 6.

>>> jt.nn.relu6([-1.0, 0.0, 7.0])
jt.Var([0. 0. 6.], dtype=float32))"},
      {"mish", mish, R"(x * tanh(softplus(x)).

>>> jt.nn.mish([-1.0, 0.0, 7.0])
jt.Var([-0.3034  0.      7.    ], dtype=float32))"},
      {"log_sigmoid", log_sigmoid, R"(log(sigmoid(x)), without underflow.

>>> jt.nn.log_sigmoid([-1.0, 0.0, 7.0])
jt.Var([-1.3133 -0.6931 -0.0009], dtype=float32))"},
      {"hardswish", hardswish, R"(x * hardsigmoid(x).

>>> jt.nn.hardswish([-1.0, 0.0, 7.0])
jt.Var([-0.3333  0.      7.    ], dtype=float32))"},
      {"softsign", softsign, R"(x / (1 + abs(x)).

>>> jt.nn.softsign([-1.0, 0.0, 7.0])
jt.Var([-0.5    0.     0.875], dtype=float32))"},
  };
  for (const auto& [name, op, doc] : plain) api.internal(name, op, "x"_a, doc);
  api.internal("leaky_relu", yielding(leaky_relu), "x"_a, "scale"_a = 0.01,
               R"(x where it is positive, and scale * x elsewhere.

>>> jt.nn.leaky_relu([-1.0, 0.0, 7.0])
jt.Var([-0.01  0.    7.  ], dtype=float32))");
  api.internal("elu", elu, "x"_a, "alpha"_a = 1.0, R"(x where it is positive, and alpha * (exp(x) - 1) elsewhere.

>>> jt.nn.elu([-1.0, 0.0, 7.0])
jt.Var([-0.6321  0.      7.    ], dtype=float32))");
  api.internal(
      "gelu", [](const Var& x, Name approximate) { return gelu(x, is_approximate("gelu", approximate)); }, "x"_a,
      "approximate"_a = "none", R"(x times the normal distribution function: exact, or with "tanh" approximate.

>>> jt.nn.gelu([-1.0, 0.0, 7.0])
jt.Var([-0.1587  0.      7.    ], dtype=float32))");
  api.internal("softplus", softplus, "x"_a, "beta"_a = 1.0, "threshold"_a = 20.0,
               R"(log(1 + exp(beta * x)) / beta, and x itself where beta * x passes `threshold`.

>>> jt.nn.softplus([-1.0, 0.0, 7.0])
jt.Var([0.3133 0.6931 7.0009], dtype=float32))");
  api.internal("hardtanh", hardtanh, "x"_a, "min_val"_a = -1, "max_val"_a = 1, R"(x, limited on both sides.

>>> jt.nn.hardtanh([-1.0, 0.0, 7.0])
jt.Var([-1.  0.  1.], dtype=float32))");
  api.internal("silu", silu, "x"_a, "beta"_a = 1.0, R"(x * sigmoid(beta * x).

>>> jt.nn.silu([-1.0, 0.0, 7.0])
jt.Var([-0.2689  0.      6.9936], dtype=float32))");
  api.internal("hardsigmoid", hardsigmoid, "x"_a, "slope"_a = 1.0 / 6, "offset"_a = 0.5,
               R"(slope * x + offset, limited to between 0 and 1.

>>> jt.nn.hardsigmoid([-1.0, 0.0, 7.0])
jt.Var([0.3333 0.5    1.    ], dtype=float32))");
  api.internal("prelu", yielding(prelu), "x"_a, "weight"_a,
               R"(`leaky_relu` with one weight, one for each index of axis 1, or weights of higher rank that broadcast.

>>> jt.nn.prelu([[-1.0, -1.0]], [0.5, 0.25])
jt.Var([[-0.5  -0.25]], dtype=float32))");
  api.internal(
      "rrelu", [](const Var& x, double lower, double upper, Flag training) { return rrelu(x, lower, upper, training); },
      "input"_a, "lower"_a = 1.0 / 8, "upper"_a = 1.0 / 3, "training"_a = false,
      R"(`leaky_relu` with a slope from `lower` to `upper`: in `training` a random one for each element, else their mean.

>>> jt.nn.rrelu([-1.0, 0.0, 7.0], 0.25, 0.75)
jt.Var([-0.5  0.   7. ], dtype=float32))");
  api.internal("glu", glu, "x"_a, "dim"_a = -1, R"(The first half along `dim` times the sigmoid of the second.

>>> jt.nn.glu([2.0, 1.0])
jt.Var([1.4621], dtype=float32))");
  api.internal(
      "geglu",
      [](const Var& x, int dim, Name approximate) { return geglu(x, dim, is_approximate("geglu", approximate)); },
      "x"_a, "dim"_a = -1, "approximate"_a = "none", R"(The first half along `dim` times `gelu` of the second.

>>> jt.nn.geglu([2.0, 1.0])
jt.Var([1.6827], dtype=float32))");
  api.internal("gtu", gtu, "x"_a, "dim"_a = -1, R"(tanh of the first half along `dim` times the sigmoid of the second.

>>> jt.nn.gtu([2.0, 1.0])
jt.Var([0.7048], dtype=float32))");
  api.method(
      "softmax",
      [](const Var& x, const Dims& dim, Flag log, double eps) { return (log ? log_softmax : softmax)(x, dim, eps); },
      "x", "dim"_a = nb::none(), "log"_a = false, "eps"_a = 0.0,
      "exp(x) over its sum along `dim`. With none, over all elements together. The maximum is subtracted first, and "
      "`eps` is added to the sum."
      R"(

>>> jt.nn.softmax([1.0, 2.0], -1)
jt.Var([0.2689 0.7311], dtype=float32))");
  api.method(
      "log_softmax", [](const Var& x, const Dims& dim) { return log_softmax(x, dim); }, "x", "dim"_a = nb::none(),
      R"(The logarithm of `softmax`, without underflow.

>>> jt.nn.log_softmax([1.0, 2.0], -1)
jt.Var([-1.3133 -0.3133], dtype=float32))");
}

void bind_dropout(Api& api) {
  api.internal(
      "dropout",
      [](const TaggedVar& x, double p, Flag is_train, Flag return_mask, const Shape& noise_shape) {
        return dropped(x, p, is_train, return_mask, noise_shape);
      },
      "x"_a, "p"_a = 0.5, "is_train"_a = false, "return_mask"_a = false, "noise_shape"_a = nb::none(),
      "If `is_train`, zeroes elements with probability p, and scales the rest by 1 / (1 - p). The mask is true for "
      "what is kept, and has `noise_shape`, which broadcasts."
      R"(

>>> jt.nn.dropout([1.0, 2.0], p=1, is_train=True)
jt.Var([0. 0.], dtype=float32))");
  const std::pair<int, const char*> by_axes[] = {
      {2, R"(>>> jt.nn.dropout2d(jt.ones(2, 1, 2), p=1, is_train=True).sum()
jt.Var([0.], dtype=float32))"},
      {3, R"(>>> jt.nn.dropout3d(jt.ones(2, 1, 1, 2), return_mask=True)[1].shape
[2,1,1,1,])"},
  };
  for (const auto& [axes, example] : by_axes) {
    api.internal(
        fmt::format("dropout{}d", axes).c_str(),
        [axes](const TaggedVar& x, double p, Flag is_train, Flag return_mask) {
          return dropped(x, p, is_train, return_mask, slices_of(x, x.rank() - axes));
        },
        "x"_a, "p"_a = 0.5, "is_train"_a = false, "return_mask"_a = false,
        docstring("`dropout` of whole channels.", example));
  }
  api.internal(
      "droppath", [](const Var& x, double p, Flag is_train) { return is_train ? dropout(x, p, slices_of(x, 1)) : x; },
      "x"_a, "p"_a = 0.5, "is_train"_a = false, R"(`dropout` of whole samples.

>>> jt.nn.droppath([1.0, 2.0], p=1, is_train=True)
jt.Var([0. 0.], dtype=float32))");
}

void bind_attention(Api& api) {
  api.internal(
      "scaled_dot_product_attention",
      [](const Var& query, const Var& key, const Var& value, const Var& mask, double dropout_p, Flag is_causal,
         std::optional<double> scale) {
        return jittor::mixed_product(scaled_dot_product_attention, query, key, value, mask, dropout_p, is_causal,
                                     scale);
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0.0, "is_causal"_a = false,
      "scale"_a = nb::none(),
      "softmax(query @ key.t() * scale + attn_mask) @ value, in memory linear in the length. A bool mask is true where "
      "a query may look. `scale` defaults to 1 / sqrt(query.shape[-1])."
      R"(

>>> jt.attention.scaled_dot_product_attention([[0.0]], [[1.0], [2.0]], [[10.0], [20.0]])
jt.Var([[15.]], dtype=float32))");
}

/// Converts a norm's weight or bias, which may be a number, to a Var. The `neutral` number gives an undefined Var.
Var affine(const MaybeOperand& given, double neutral, const Shape& shape, const Var& x) {
  if (given && !given->is_number()) return given->var();
  if (!given || given->number().to_double() == neutral) return {};
  return full(shape, given->number(), float_type(x.dtype()));
}

Shape channels_of(const Var& x) { return {x.shape()[std::min(1, x.rank() - 1)]}; }

/// Applies batch norm, and in training updates the running statistics in place. With `sync_weight`, the batch is that
/// of all ranks.
Var batch_normed(const Var& x, Handle* mean, Handle* variance, const MaybeOperand& weight, const MaybeOperand& bias,
                 Flag training, double momentum, double eps, std::optional<double> sync_weight) {
  if ((mean == nullptr) != (variance == nullptr)) {
    throw ValueError("batch_norm: give both running statistics or neither");
  }
  const bool tracks = mean != nullptr;
  const Shape channels = channels_of(x);
  const Var old_mean = tracks ? mean->var() : TaggedVar(), old_variance = tracks ? variance->var() : TaggedVar();
  const Var scale = affine(weight, 1, channels, x), shift = affine(bias, 0, channels, x);
  BatchNormed result = training && sync_weight
                           ? batch_norm_over_ranks(x, old_mean, old_variance, scale, shift, momentum, eps, *sync_weight)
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
  api.method(
      "normalize", [](const Var& x, double p, const Dims& dim, double eps) { return normalize(x, p, dim, eps); },
      "input", "p"_a = 2, "dim"_a.none() = 1, "eps"_a = 0.0,
      R"(x over its p-norm along `dim`, and zeros for zeros. `eps` bounds the sum under the root.

>>> jt.normalize([[3, 4]])
jt.Var([[0.6 0.8]], dtype=float32))");
  api.internal(
      "layer_norm",
      [](const Var& x, const Shape& shape, const MaybeOperand& weight, const MaybeOperand& bias, double eps,
         Flag is_affine) {
        if (!is_affine) return layer_norm(x, shape, {}, {}, eps);
        return layer_norm(x, shape, affine(weight, 1, shape, x), affine(bias, 0, shape, x), eps);
      },
      "x"_a, "normalized_shape"_a, "weight"_a = 1, "bias"_a = 0, "eps"_a = 1e-5, "elementwise_affine"_a = true,
      R"(Normalises over the last axes, whose sizes are `normalized_shape`.

>>> jt.nn.layer_norm([1.0, 3.0], [2])
jt.Var([-1.  1.], dtype=float32))");
  api.internal(
      "group_norm",
      [](const Var& x, std::int64_t groups, const MaybeOperand& weight, const MaybeOperand& bias, double eps) {
        return group_norm(x, groups, affine(weight, 1, channels_of(x), x), affine(bias, 0, channels_of(x), x), eps);
      },
      "x"_a, "num_groups"_a, "weight"_a = 1, "bias"_a = 0, "eps"_a = 1e-5,
      R"(Normalises each sample of x [N, C, ...] over each group of channels.

>>> jt.nn.group_norm([[1.0, 3.0]], 1)
jt.Var([[-1.  1.]], dtype=float32))");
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
      R"(Normalises each channel of each sample. There are no running statistics, so `momentum` does nothing.

>>> jt.nn.instance_norm([[[1.0, 3.0]]])
jt.Var([[[-1.  1.]]], dtype=float32))");
  api.internal("batch_norm", batch_normed, "x"_a, "running_mean"_a.none(), "running_var"_a.none(), "weight"_a = 1,
               "bias"_a = 0, "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5, "sync_weight"_a = nb::none(),
               "Normalises each channel by the running statistics. In `training` it uses the batch's, and moves the "
               "running ones towards them in place. The variance is biased in both. With `sync_weight`, the batch is "
               "that of all ranks, and each sample of this rank counts so many times."
               R"(

>>> jt.nn.batch_norm([[1.0], [3.0]], None, None, training=True)
jt.Var([[-1.]
 [ 1.]], dtype=float32))");
}

void bind_distances(Api& api) {
  api.internal("cosine_similarity", cosine_similarity, "x1"_a, "x2"_a, "dim"_a = 1, "eps"_a = 1e-8,
               R"(The cosine of the angle between the vectors along `dim`. Each one's length counts as at least `eps`.

>>> jt.nn.cosine_similarity([[3.0, 4.0]], [[1.0, 0.0]])
jt.Var([0.6], dtype=float32))");
  api.internal(
      "pairwise_distance",
      [](const Var& a, const Var& b, double p, double eps, Flag keep) { return pairwise_distance(a, b, p, eps, keep); },
      "x1"_a, "x2"_a, "p"_a = 2.0, "eps"_a = 1e-6, "keepdim"_a = false,
      R"(The p-norm of x1 - x2 + eps, along the last axis.

>>> jt.nn.pairwise_distance([[3.0, 4.0]], [[0.0, 0.0]])
jt.Var([5.], dtype=float32))");
}

void bind_bags(Api& api) {
  api.internal(
      "embedding_bag",
      [](const Var& index, const Var& weight, const Var& offsets, Name mode, const Var& factors,
         Flag include_last_offset, std::optional<std::int64_t> padding_idx) {
        return embedding_bag(index, weight, offsets, {mode, factors, include_last_offset, padding_idx});
      },
      "input"_a, "weight"_a, "offsets"_a = nb::none(), nb::kw_only(), "mode"_a = "mean",
      "per_sample_weights"_a = nb::none(), "include_last_offset"_a = false, "padding_idx"_a = nb::none(),
      "The sum, mean or max of each bag of `weight`'s rows. A bag is a row of `input`, or in a vector starts at one of "
      "the "
      "`offsets`, which it syncs to check. An empty bag gives zeros, and `padding_idx` counts for nothing."
      R"(

>>> jt.nn.embedding_bag([0, 1, 1], [[1.0], [10.0]], [0, 2], mode="sum").tolist()
[[11.0], [10.0]])");
}

void bind_losses(Api& api) {
  api.internal("cross_entropy_loss", class_loss(cross_entropy_loss), "output"_a, "target"_a, "weight"_a = nb::none(),
               "ignore_index"_a = nb::none(), "reduction"_a = "mean",
               R"(The loss of scores [N, C, ...] against class numbers. A class that is out of range counts for nothing.

>>> jt.nn.cross_entropy_loss([[-1.0, -2.0]], [1])
jt.Var([1.3133], dtype=float32))");
  api.internal("nll_loss", class_loss(nll_loss), "output"_a, "target"_a, "weight"_a = nb::none(),
               "ignore_index"_a = -100, "reduction"_a = "mean", R"(`cross_entropy_loss` for log-probabilities.

>>> jt.nn.nll_loss([[-1.0, -2.0]], [1])
jt.Var([2.], dtype=float32))");
  api.internal("mse_loss", loss(mse_loss), "output"_a, "target"_a, "reduction"_a = "mean", R"(The squared difference.

>>> jt.nn.mse_loss([1.0, 2.0], [1.0, 6.0])
jt.Var([8.], dtype=float32))");
  api.internal("l1_loss", loss(l1_loss), "output"_a, "target"_a, "reduction"_a = "mean", R"(The absolute difference.

>>> jt.nn.l1_loss([1.0, 2.0], [1.0, 6.0])
jt.Var([2.], dtype=float32))");
  api.internal("smooth_l1_loss", loss(smooth_l1_loss), "y_true"_a, "y_pred"_a, "reduction"_a = "mean", "beta"_a = 1.0,
               R"(Quadratic in a difference under `beta`, and linear beyond.

>>> jt.nn.smooth_l1_loss([1.0, 2.0], [1.0, 6.0])
jt.Var([1.75], dtype=float32))");
  api.internal("huber_loss", loss(huber_loss), "input"_a, "target"_a, "reduction"_a = "mean", "delta"_a = 1.0,
               R"(Half the squared difference up to `delta`, and linear beyond.

>>> jt.nn.huber_loss([1.0, 2.0], [1.0, 6.0], delta=2)
jt.Var([3.], dtype=float32))");
  api.internal("binary_cross_entropy", loss(binary_cross_entropy), "input"_a, "target"_a, "weight"_a = nb::none(),
               nb::kw_only(), "reduction"_a = "mean",
               R"(PyTorch's form of `bce_loss`: the shapes are the same, and each logarithm is at least -100.

>>> jt.nn.binary_cross_entropy([0.5, 0.0], [1.0, 1.0], reduction="none")
jt.Var([  0.6931 100.    ], dtype=float32))");
  api.internal(
      "kl_div",
      [](const TaggedVar& output, const TaggedVar& target, Name reduction, Flag log_target) {
        TaggedVar divergence = call_loss(kl_div, output, target, reduction, log_target);
        divergence.is_scalar &= reduction != "batchmean";  // That is a quotient, and no reduction.
        return divergence;
      },
      "input"_a, "target"_a, "reduction"_a = "mean", "log_target"_a = false,
      R"(The divergence of `target` from log-probabilities. `reduction` may also be "batchmean".

>>> jt.nn.kl_div(jt.log([0.5, 0.5]), [1.0, 0.0], "sum")
jt.Var([0.6931], dtype=float32))");
  api.internal(
      "bce_loss",
      [](const TaggedVar& output, const TaggedVar& target, const Var& weight, Flag size_average,
         std::optional<Name> reduction) {
        return call_loss(bce_loss, output, target, weight, reduction.value_or(size_average ? "mean" : "sum"));
      },
      "output"_a, "target"_a, "weight"_a = nb::none(), "size_average"_a = true, "reduction"_a = nb::none(),
      R"(Binary cross entropy of probabilities: the mean, or else the sum, unless a `reduction` is named.

>>> jt.nn.bce_loss([0.5], [1.0])
jt.Var([0.6931], dtype=float32))");
  api.internal(
      "binary_cross_entropy_with_logits",
      [](const TaggedVar& output, const TaggedVar& target, const Var& weight, const Var& pos_weight, Flag size_average,
         std::optional<Name> reduction) {
        return call_loss(binary_cross_entropy_with_logits, output, target, weight, pos_weight,
                         reduction.value_or(size_average ? "mean" : "sum"));
      },
      "output"_a, "target"_a, "weight"_a = nb::none(), "pos_weight"_a = nb::none(), "size_average"_a = true,
      "reduction"_a = nb::none(), R"(`bce_loss` of sigmoid(output), without overflow.

>>> jt.nn.binary_cross_entropy_with_logits([0.5], [1.0])
jt.Var([0.4741], dtype=float32))");
  api.function(
      "ctc_loss",
      [](const Var& log_probs, const Var& targets, const Var& input_lengths, const Var& target_lengths,
         std::int64_t blank, Name reduction, Flag zero_infinity, Flag merge_repeated) {
        return jittor::scalar_if_reduced(ctc_loss(log_probs, targets, input_lengths, target_lengths,
                                                  {blank, zero_infinity, merge_repeated}, reduction));
      },
      "log_probs"_a, "targets"_a, "input_lengths"_a, "target_lengths"_a, "blank"_a = 0, "reduction"_a = "mean",
      "zero_infinity"_a = false, "merge_repeated"_a = true,
      "Minus the log-probability that `log_probs` [T, N, C] decode to `targets` [N, S]. The mean is over the batch "
      "alone. With `zero_infinity`, labels that need more frames than there are cost 0."
      R"(

>>> jt.ctc_loss(jt.full((2, 1, 2), 0.5).log(), [[1]], [2], [1])
jt.Var([0.2877], dtype=float32))");
}

}  // namespace

void bind_nn(Api& api) {
  bind_activations(api);
  bind_dropout(api);
  bind_attention(api);
  bind_norms(api);
  bind_distances(api);
  bind_bags(api);
  bind_losses(api);
}

}  // namespace jute::python
