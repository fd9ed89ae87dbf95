#include "ops/custom/operator_class.h"

#include <utility>

#include "ops/core/elementwise.h"
#include "ops/core/opaque.h"
#include "ops/custom/shrink.h"
#include "runtime/opaque/run_operator.h"

namespace jute {
namespace {

using Vars = std::span<const Var>;

std::vector<Var> gradients_of(OperatorInstance& op, const ApplyOperator& apply, Vars inputs, Vars outputs,
                              Vars upstream) {
  std::vector<Var> totals(inputs.size());
  for (int input = 0; input < std::ssize(inputs); ++input) {
    for (int output = 0; output < std::ssize(outputs); ++output) {
      if (!upstream[output].defined() || !inputs[input].requires_grad()) continue;
      Var part = op.gradient(inputs, input, outputs, output, upstream[output], apply);
      if (!part.defined()) continue;
      part = cast(part, inputs[input].dtype());
      totals[input] = totals[input].defined() ? totals[input] + part : part;
    }
  }
  return totals;
}

}  // namespace

OperatorResults call_operator(const std::shared_ptr<OperatorClass>& definition,
                              std::span<const OperatorArgument> arguments, ApplyOperator apply) {
  const std::shared_ptr<OperatorInstance> op = OperatorInstance::construct(definition, arguments);
  std::vector<Var> results = run_operator(op);
  for (std::size_t k = 0; k < results.size(); ++k) {
    results[k] = shrunk(results[k], op->output_types()[k].shape).detached();
  }
  if (!op->has_gradient() || results.empty()) return {std::move(results), op->gives_list()};
  std::vector<Var> inputs;
  for (const Var* input : op->given()) inputs.push_back(*input);
  const auto pullback = [op, apply = std::move(apply)](Vars given, Vars outputs, Vars upstream) {
    return gradients_of(*op, apply, given, outputs, upstream);
  };
  return {with_pullback(inputs, results, pullback), op->gives_list()};
}

}  // namespace jute
