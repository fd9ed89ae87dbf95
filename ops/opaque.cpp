#include "ops/opaque.h"

#include <utility>

#include "runtime/gradient.h"

namespace jute {
namespace {

class HostOpaque final : public Opaque {
 public:
  explicit HostOpaque(HostFunction function) : function_(std::move(function)) {}
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) override { function_(inputs, outputs); }

 private:
  HostFunction function_;
};

/// It keeps the outputs stopped, since their history keeps it.
class PullbackRule final : public CustomGradient, public std::enable_shared_from_this<PullbackRule> {
 public:
  PullbackRule(std::vector<Var> inputs, std::vector<Var> outputs, Pullback pullback)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)), pullback_(std::move(pullback)) {
    for (Var& output : outputs_) output = output.stopped();
  }

  std::vector<Var> outputs() { return with_custom_gradient(inputs_, outputs_, shared_from_this()); }
  std::vector<Var> gradients(std::span<const Var> upstream) override { return pullback_(inputs_, outputs(), upstream); }

 private:
  std::vector<Var> inputs_, outputs_;
  Pullback pullback_;
};

}  // namespace

std::vector<Var> on_host(const std::vector<Var>& inputs, const std::vector<TensorType>& outputs,
                         HostFunction function) {
  return record_opaque(std::make_shared<HostOpaque>(std::move(function)), inputs, outputs);
}

std::vector<Var> with_pullback(const std::vector<Var>& inputs, const std::vector<Var>& outputs, Pullback pullback) {
  return std::make_shared<PullbackRule>(inputs, outputs, std::move(pullback))->outputs();
}

}  // namespace jute
