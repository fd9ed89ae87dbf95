#include "ops/core/opaque.h"

#include <algorithm>
#include <string>
#include <utility>

#include "runtime/graph/gradient.h"
#include "runtime/process/thread_pool.h"
#include "runtime/record.h"

namespace jute {
namespace {

class HostOpaque final : public Opaque {
 public:
  HostOpaque(HostFunction function, std::string_view name) : function_(std::move(function)), name_(name) {}
  std::string_view name() const override { return name_; }
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) override { function_(inputs, outputs); }

 private:
  HostFunction function_;
  std::string_view name_;
};

/// Holds the outputs without their history. That history owns the rule, so holding it would make a reference cycle.
class PullbackRule final : public CustomGradient, public std::enable_shared_from_this<PullbackRule> {
 public:
  PullbackRule(std::vector<Var> inputs, std::vector<Var> outputs, Pullback pullback)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)), pullback_(std::move(pullback)) {
    for (Var& output : outputs_) output = output.stopped();
  }

  std::vector<Var> outputs() { return with_custom_gradient(inputs_, outputs_, shared_from_this()); }
  std::vector<Var> gradients(std::span<const Var> upstream) override { return pullback_(inputs_, outputs(), upstream); }

  Maker maker(std::vector<Var>& vars) const override {
    vars = inputs_;
    vars.insert(vars.end(), outputs_.begin(), outputs_.end());
    return [pullback = pullback_, count = std::ssize(inputs_)](std::span<const Var> like) {
      const auto middle = like.begin() + count;
      return std::make_shared<PullbackRule>(std::vector(like.begin(), middle), std::vector(middle, like.end()),
                                            pullback);
    };
  }

 private:
  std::vector<Var> inputs_, outputs_;
  Pullback pullback_;
};

class RefusingRule final : public CustomGradient {
 public:
  explicit RefusingRule(std::string_view op) : op_(op) {}

  std::vector<Var> gradients(std::span<const Var> /*upstream*/) override {
    throw GradientError(std::string(op_) +
                        ": its gradient has no gradient. Detach the first gradient, or wrap both in a Function");
  }
  Maker maker(std::vector<Var>& /*vars*/) const override {
    return [copy = std::make_shared<RefusingRule>(*this)](auto /*vars*/) { return copy; };
  }

 private:
  std::string_view op_;
};

}  // namespace

std::vector<Var> on_host(const std::vector<Var>& inputs, const std::vector<TensorType>& outputs, HostFunction function,
                         std::string_view name) {
  return record_opaque(std::make_shared<HostOpaque>(std::move(function), name), inputs, outputs);
}

void in_parallel(std::int64_t count, std::int64_t cost, const std::function<void(std::int64_t, std::int64_t)>& body) {
  constexpr double kLeastSharedCost = 1 << 17;
  const bool is_small = static_cast<double>(count) * static_cast<double>(cost) < kLeastSharedCost;
  const std::int64_t ranges = std::min<std::int64_t>(count, is_small ? 1 : thread_count());
  std::vector<std::exception_ptr> failures(ranges);
  parallel_for(ranges, [&](std::int64_t range, int /*thread*/) {
    try {
      body(count * range / ranges, count * (range + 1) / ranges);
    } catch (...) {
      failures[range] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

std::vector<Var> with_pullback(const std::vector<Var>& inputs, const std::vector<Var>& outputs, Pullback pullback) {
  return std::make_shared<PullbackRule>(inputs, outputs, std::move(pullback))->outputs();
}

Var with_no_derivative(std::string_view op, const std::vector<Var>& operands, const Var& gradient) {
  return with_custom_gradient(operands, {&gradient, 1}, std::make_shared<RefusingRule>(op))[0];
}

}  // namespace jute
