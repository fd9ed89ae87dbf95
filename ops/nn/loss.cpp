#include "ops/nn/loss.h"

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/nn/activation.h"
#include "ops/reduce/reduce.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// The dtype of a loss between two Vars, which must broadcast.
Dtype loss_type(std::string_view op, const Var& output, const Var& target) {
  checked_broadcast(op, output.shape(), target.shape());
  return float_type(promote(output, target));
}

/// A loss whose elements are `function` of the differences, which are taken in at least float32.
Var difference_loss(std::string_view op, const Var& output, const Var& target, std::string_view reduction,
                    const auto& function) {
  const Dtype dtype = loss_type(op, output, target), working = working_type(dtype);
  return cast(reduced_loss(op, function(cast(output, working) - cast(target, working)), reduction), dtype);
}

Var weighted(const Var& losses, const Var& weight) { return weight.defined() ? losses * weight : losses; }

enum class Scores : std::uint8_t { logits, log_probabilities };

Var class_loss(std::string_view op, Scores kind, const Var& output, const Var& target, const Var& weight,
               std::optional<std::int64_t> ignore_index, std::string_view reduction) {
  require_axes(op, "output", output);
  const int axis = output.rank() == 1 ? 0 : 1;
  const Axes row = Axes::only(axis);
  const std::int64_t classes = output.shape()[axis];
  const Shape rows = reduced_shape(output.shape(), row, KeepDims::yes);
  if (target.numel() != rows.numel()) {
    refuse(op, "a target of shape {} should hold {} class numbers for an output of shape {}", to_string(target.shape()),
           rows.numel(), to_string(output.shape()));
  }
  if (weight.defined() && weight.numel() != classes) {
    refuse(op, "weight has shape {}; expected one entry for each of {} classes", to_string(weight.shape()), classes);
  }

  const GraphLock lock;
  const Dtype working = working_type(output.dtype());
  const Var label =
      cast(node::reshape(target, rows), size_of(target.dtype()) == 8 ? Dtype::int64 : index_type(classes));
  Var is_counted = (label >= 0) & (label < classes);
  if (ignore_index) is_counted = is_counted & not_equal(label, *ignore_index);

  Var scores = cast(output, working);
  if (kind == Scores::logits) {
    scores = scores - node::reduce(scores.stopped(), Combine::maximum, row, KeepDims::yes).stopped();
  }
  // A gather would do, but the gradient of a masked sum is a select, which fuses with the rest of its row.
  const Var column = coordinate(output.shape(), axis);
  const Var is_label = equal(column, cast(label, column.dtype()));
  const Var picked = node::reduce(where(is_label, scores, 0), Combine::add, row, KeepDims::yes);
  Var losses =
      kind == Scores::logits ? log(node::reduce(exp(scores), Combine::add, row, KeepDims::yes)) - picked : -picked;
  losses = where(is_counted, losses, 0);

  Var shares = cast(is_counted, working);
  if (weight.defined()) {
    Access by_label;
    by_label.map.point = {by_label.add_data(label, {})};
    shares = shares * node::reindex(node::reshape(cast(weight, working), {classes}), rows, std::move(by_label));
    losses = losses * shares;
  }
  const Var loss = reduction == "mean" ? sum(losses) / sum(shares)
                                       : reduced_loss(op, node::reshape(losses, target.shape()), reduction);
  return cast(loss, float_type(output.dtype()));
}

}  // namespace

Var reduced_loss(std::string_view op, const Var& losses, std::string_view reduction) {
  if (reduction == "mean") return mean(losses);
  if (reduction == "sum") return sum(losses);
  if (reduction == "none") return losses;
  refuse(op, "reduction is '{}'; expected mean, sum or none", reduction);
}

Var cross_entropy_loss(const Var& output, const Var& target, const Var& weight,
                       std::optional<std::int64_t> ignore_index, std::string_view reduction) {
  return class_loss("cross_entropy_loss", Scores::logits, output, target, weight, ignore_index, reduction);
}

Var nll_loss(const Var& output, const Var& target, const Var& weight, std::optional<std::int64_t> ignore_index,
             std::string_view reduction) {
  return class_loss("nll_loss", Scores::log_probabilities, output, target, weight, ignore_index, reduction);
}

Var mse_loss(const Var& output, const Var& target, std::string_view reduction) {
  return difference_loss("mse_loss", output, target, reduction, sqr);
}

Var l1_loss(const Var& output, const Var& target, std::string_view reduction) {
  return difference_loss("l1_loss", output, target, reduction, [](const Var& difference) { return abs(difference); });
}

Var smooth_l1_loss(const Var& output, const Var& target, std::string_view reduction, double beta) {
  constexpr std::string_view kOp = "smooth_l1_loss";
  if (!(beta >= 0)) refuse(kOp, "beta is {}; expected at least 0", beta);
  const double curvature = beta > 0 ? 0.5 / beta : 0;
  return difference_loss(kOp, output, target, reduction, [&](const Var& difference) {
    const Var distance = abs(difference);
    return where(distance < beta, sqr(distance) * curvature, distance - 0.5 * beta);
  });
}

Var huber_loss(const Var& output, const Var& target, std::string_view reduction, double delta) {
  if (!(delta > 0)) refuse("huber_loss", "delta is {}; expected more than 0", delta);
  return difference_loss("huber_loss", output, target, reduction, [&](const Var& difference) {
    const Var distance = abs(difference), quadratic = minimum(distance, delta);
    return quadratic * (distance - 0.5 * quadratic);
  });
}

Var bce_loss(const Var& output, const Var& target, const Var& weight, std::string_view reduction) {
  constexpr double kLeast = 1e-20;
  const Dtype dtype = loss_type("bce_loss", output, target);
  const Var p = cast(output, working_type(dtype)), truth = cast(target, p.dtype());
  const Var losses = -(truth * log(maximum(p, kLeast)) + (1 - truth) * log(maximum(1 - p, kLeast)));
  return cast(reduced_loss("bce_loss", weighted(losses, weight), reduction), dtype);
}

Var binary_cross_entropy(const Var& output, const Var& target, const Var& weight, std::string_view reduction) {
  constexpr std::string_view kOp = "binary_cross_entropy";
  constexpr double kLeastLog = -100, kLeastVariance = 1e-12;
  const Dtype dtype = loss_type(kOp, output, target);
  // Broadcasting [N, 1] against [N] is a common mistake, which would give a plausible loss.
  if (output.shape() != target.shape()) {
    refuse(kOp, "the input has shape {} and the target {}; expected the same", to_string(output.shape()),
           to_string(target.shape()));
  }
  const auto log_of = [](const Var& p) { return maximum(log(p), kLeastLog); };
  const auto log_of_rest = [](const Var& p) { return maximum(log1p(-p), kLeastLog); };
  const auto pullback = [=](std::span<const Var> in, std::span<const Var> /*out*/, std::span<const Var> upstream) {
    const Var &p = in[0], &truth = in[1];
    return std::vector{upstream[0] * (p - truth) / maximum(p * (1 - p), kLeastVariance),
                       upstream[0] * (log_of_rest(p) - log_of(p))};
  };
  const Var p = cast(output, working_type(dtype)), truth = cast(target, p.dtype());
  const Var losses = with_pullback({p, truth}, {(truth - 1) * log_of_rest(p) - truth * log_of(p)}, pullback)[0];
  return cast(reduced_loss(kOp, weighted(losses, weight), reduction), dtype);
}

Var binary_cross_entropy_with_logits(const Var& output, const Var& target, const Var& weight, const Var& pos_weight,
                                     std::string_view reduction) {
  constexpr std::string_view kOp = "binary_cross_entropy_with_logits";
  const Dtype dtype = loss_type(kOp, output, target);
  const Var logits = cast(output, working_type(dtype)), truth = cast(target, logits.dtype());
  Var minus_log_p = -log_sigmoid(logits);
  if (pos_weight.defined()) minus_log_p = minus_log_p * (1 + (pos_weight - 1) * truth);
  return cast(reduced_loss(kOp, weighted((1 - truth) * logits + minus_log_p, weight), reduction), dtype);
}

Var kl_div(const Var& output, const Var& target, std::string_view reduction, bool log_target) {
  const Dtype dtype = loss_type("kl_div", output, target);
  const Var given = cast(target, working_type(dtype)), log_q = cast(output, given.dtype());
  // 0 log 0 is 0.
  const Var losses =
      log_target ? exp(given) * (given - log_q) : given * (log(where(equal(given, 0), 1, given)) - log_q);
  if (reduction == "batchmean") require_axes("kl_div", "output", losses);
  return cast(reduction == "batchmean" ? sum(losses) / losses.shape()[0] : reduced_loss("kl_div", losses, reduction),
              dtype);
}

}  // namespace jute
