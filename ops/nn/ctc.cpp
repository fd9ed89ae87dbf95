/// Connectionist temporal classification: a recurrence over time in log space, which runs on the host.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/nn/loss.h"
#include "runtime/process/bytes.h"
#include "runtime/process/thread_pool.h"

namespace jute {
namespace {

constexpr std::string_view kOp = "ctc_loss";
constexpr double kLogZero = -std::numeric_limits<double>::infinity();

/// Returns log(e^a + e^b + e^c). What the smaller two add to the largest is under 1.1, so Real is precise enough for
/// it.
template <class Real>
double log_add(double a, double b, double c = kLogZero) {
  if (a < b) std::swap(a, b);
  if (a < c) std::swap(a, c);
  const auto share = [a](double other) { return other == kLogZero ? 0 : std::exp(static_cast<Real>(other - a)); };
  return a + std::log(1 + share(b) + share(c));
}

/// One sample's alignments. The states are its labels with a blank around each, and a path visits one state per frame.
template <class Real>
struct Lattice {
  std::vector<std::int64_t> states;
  std::int64_t frames;
  bool merge_repeated;

  std::int64_t size() const { return std::ssize(states); }

  /// The log-probability of arriving at state s, given that of each state in the frame `before`. Time runs backwards if
  /// `direction` is -1.
  double arriving(const double* before, std::int64_t s, int direction) const {
    const auto exists = [&](std::int64_t state) { return state >= 0 && state < size(); };
    const bool is_label = s % 2 == 1;
    const std::int64_t near = s - direction, far = near - direction;
    const bool skips = is_label && exists(far) && (!merge_repeated || states[far] != states[s]);
    return log_add<Real>(merge_repeated || !is_label ? before[s] : kLogZero, exists(near) ? before[near] : kLogZero,
                         skips ? before[far] : kLogZero);
  }

  /// The forward or backward table: for each frame and state, the log-probability of all paths that lead there, without
  /// that frame's own score.
  std::vector<double> sweep(const auto& score, int direction) const {
    std::vector<double> table(frames * size()), before(size(), kLogZero);
    for (std::int64_t step = 0; step < frames; ++step) {
      const std::int64_t t = direction > 0 ? step : frames - 1 - step;
      double* row = table.data() + t * size();
      for (std::int64_t s = 0; s < size(); ++s) {
        const double at_start = (direction > 0 ? s : size() - 1 - s) < 2 ? 0 : kLogZero;
        row[s] = step == 0 ? at_start : arriving(before.data(), s, direction);
      }
      for (std::int64_t s = 0; s < size(); ++s) before[s] = row[s] + score(t, states[s]);
    }
    return table;
  }

  double log_likelihood(const std::vector<double>& forward, const auto& score) const {
    if (frames == 0) return size() == 1 ? 0 : kLogZero;
    double total = kLogZero;
    for (std::int64_t s = std::max<std::int64_t>(size() - 2, 0); s < size(); ++s) {
      total = log_add<Real>(forward[(frames - 1) * size() + s] + score(frames - 1, states[s]), total);
    }
    return total;
  }
};

/// Builds each sample's Lattice from (log_probs, targets, input_lengths, target_lengths). Their values are checked
/// here, since they are not known at the call.
template <class Real>
std::vector<Lattice<Real>> checked_lattices(std::span<const Tensor> in, const CtcOptions& options) {
  const Shape &sizes = in[0].shape, &targets = in[1].shape;
  const bool padded = targets.rank() == 2;
  std::vector<Lattice<Real>> lattices;
  std::int64_t start = 0;
  for (std::int64_t n = 0; n < sizes[1]; ++n) {
    const std::int64_t frames = in[2].as<std::int64_t>()[n], length = in[3].as<std::int64_t>()[n];
    const std::int64_t room = padded ? targets[1] : targets[0] - start;
    if (frames < 0 || frames > sizes[0]) refuse(kOp, "input_lengths[{}] is {}; expected 0 to {}", n, frames, sizes[0]);
    if (length < 0 || length > room) refuse(kOp, "target_lengths[{}] is {}; expected 0 to {}", n, length, room);
    Lattice<Real> lattice{{options.blank}, frames, options.merge_repeated};
    for (const std::int64_t label : std::span(in[1].as<std::int64_t>() + start, length)) {
      if (label < 0 || label >= sizes[2]) {
        refuse<IndexError>(kOp, "sample {} has the label {}; expected 0 to {}", n, label, sizes[2] - 1);
      }
      lattice.states.insert(lattice.states.end(), {label, options.blank});
    }
    lattices.push_back(std::move(lattice));
    start += padded ? room : length;
  }
  return lattices;
}

enum class Wanted : std::uint8_t { losses, gradients };

/// Computes each sample's loss, or its derivative for each log-probability, which is minus the share of the paths that
/// use it.
template <class Real>
void run_ctc(std::span<const Tensor> in, const Tensor& out, const CtcOptions& options, Wanted wanted) {
  const std::vector<Lattice<Real>> lattices = checked_lattices<Real>(in, options);
  const std::int64_t batch = in[0].shape[1], classes = in[0].shape[2];
  fill_bytes(out.data, 0, out.shape.numel() * sizeof(Real));
  parallel_for(batch, [&](std::int64_t n, int /*thread*/) {
    const Lattice<Real>& lattice = lattices[n];
    const auto offset = [&](std::int64_t t, std::int64_t label) { return (t * batch + n) * classes + label; };
    const auto score = [&](std::int64_t t, std::int64_t label) -> double { return in[0].as<Real>()[offset(t, label)]; };
    const std::vector<double> forward = lattice.sweep(score, 1);
    const double likelihood = lattice.log_likelihood(forward, score);
    if (wanted == Wanted::losses) {
      out.as<Real>()[n] = likelihood == kLogZero && options.zero_infinity ? 0 : static_cast<Real>(-likelihood);
      return;
    }
    if (likelihood == kLogZero) return;
    const std::vector<double> backward = lattice.sweep(score, -1);
    for (std::int64_t cell = 0; cell < std::ssize(forward); ++cell) {
      const std::int64_t t = cell / lattice.size(), label = lattice.states[cell % lattice.size()];
      out.as<Real>()[offset(t, label)] -= std::exp(forward[cell] + score(t, label) + backward[cell] - likelihood);
    }
  });
}

Var recorded(const std::vector<Var>& inputs, const CtcOptions& options, Wanted wanted) {
  const Var& scores = inputs[0];
  const auto run = scores.dtype() == Dtype::float64 ? run_ctc<double> : run_ctc<float>;
  return on_host(inputs, {{scores.dtype(), wanted == Wanted::losses ? Shape{scores.shape()[1]} : scores.shape()}},
                 [=](std::span<const Tensor> in, std::span<const Tensor> out) { run(in, out[0], options, wanted); })[0];
}

}  // namespace

Var ctc_loss(const Var& log_probs, const Var& targets, const Var& input_lengths, const Var& target_lengths,
             const CtcOptions& options, std::string_view reduction) {
  if (log_probs.rank() != 3) refuse(kOp, "log_probs has shape {}; expected [T, N, C]", to_string(log_probs.shape()));
  const std::int64_t batch = log_probs.shape()[1], classes = log_probs.shape()[2];
  if (targets.rank() > 2 || (targets.rank() == 2 && targets.shape()[0] != batch)) {
    refuse(kOp, "targets has shape {}; expected [{}, S], or all labels in a row", to_string(targets.shape()), batch);
  }
  if (input_lengths.numel() != batch || target_lengths.numel() != batch) {
    refuse(kOp, "the lengths have shapes {} and {}; expected [{}]", to_string(input_lengths.shape()),
           to_string(target_lengths.shape()), batch);
  }
  if (options.blank < 0 || options.blank >= classes) {
    refuse(kOp, "blank is {}; expected 0 to {}", options.blank, classes - 1);
  }
  const std::vector<Var> inputs{cast(log_probs, working_type(log_probs.dtype())), cast(targets, Dtype::int64),
                                cast(input_lengths, Dtype::int64), cast(target_lengths, Dtype::int64)};
  const auto pullback = [=](std::span<const Var> in, std::span<const Var> /*out*/, std::span<const Var> upstream) {
    const Var gradients = recorded({in.begin(), in.end()}, options, Wanted::gradients);
    return std::vector<Var>{gradients * node::reshape(upstream[0], {batch, 1}), {}, {}, {}};
  };
  const Var losses = with_pullback(inputs, {recorded(inputs, options, Wanted::losses)}, pullback)[0];
  return cast(reduced_loss(kOp, losses, reduction), float_type(log_probs.dtype()));
}

}  // namespace jute
