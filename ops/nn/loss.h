/// Losses. `reduction` is "mean", "sum" or "none", and a `weight` may be absent (`Var{}`).
#pragma once

#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// `output` is [C], [N, C] or [N, C, ...], and `target` holds a class number for each row, in any shape.
/// A class that is out of range or is `ignore_index` adds nothing to the loss or to the mean's divisor.
Var cross_entropy_loss(const Var& output, const Var& target, const Var& weight = {},
                       std::optional<std::int64_t> ignore_index = {}, std::string_view reduction = "mean");
/// The same for log-probabilities.
Var nll_loss(const Var& output, const Var& target, const Var& weight = {},
             std::optional<std::int64_t> ignore_index = {}, std::string_view reduction = "mean");

Var mse_loss(const Var& output, const Var& target, std::string_view reduction = "mean");
Var l1_loss(const Var& output, const Var& target, std::string_view reduction = "mean");
Var smooth_l1_loss(const Var& output, const Var& target, std::string_view reduction = "mean", double beta = 1);
/// Half the squared difference up to `delta`, and linear beyond: `delta` times `smooth_l1_loss`.
Var huber_loss(const Var& output, const Var& target, std::string_view reduction = "mean", double delta = 1);

/// Each logarithm's argument is raised to at least 1e-20.
Var bce_loss(const Var& output, const Var& target, const Var& weight = {}, std::string_view reduction = "mean");
/// PyTorch's form: each logarithm is at least -100, and a probability of 0 or 1 that is wrong still gets a gradient.
Var binary_cross_entropy(const Var& output, const Var& target, const Var& weight = {},
                         std::string_view reduction = "mean");
Var binary_cross_entropy_with_logits(const Var& output, const Var& target, const Var& weight = {},
                                     const Var& pos_weight = {}, std::string_view reduction = "mean");

/// `output` holds log-probabilities. `reduction` may also be "batchmean".
Var kl_div(const Var& output, const Var& target, std::string_view reduction = "mean", bool log_target = false);

struct CtcOptions {
  std::int64_t blank = 0;
  /// Whether a sample whose labels cannot fit in its frames has a loss of 0 instead of infinity. It gets no gradient.
  bool zero_infinity = false;
  /// Whether one label over several frames counts once.
  bool merge_repeated = true;
};

/// Connectionist temporal classification: minus the log-probability of `targets` under `log_probs` [T, N, C]. The
/// targets are padded to [N, S], or concatenated. The mean is over the batch alone. It runs on the host, and has no
/// second derivative.
Var ctc_loss(const Var& log_probs, const Var& targets, const Var& input_lengths, const Var& target_lengths,
             const CtcOptions& options = {}, std::string_view reduction = "mean");

/// Applies `reduction` to `losses`. `op` leads the error for an unknown one.
Var reduced_loss(std::string_view op, const Var& losses, std::string_view reduction);

}  // namespace jute
