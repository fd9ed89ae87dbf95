/// `jt.grad`, and gradient rules that are written in Python.
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "bindings/glue/api.h"
#include "ops/core/grad.h"
#include "runtime/graph/gradient.h"

namespace jute::python {
namespace {

/// A gradient rule that calls a Python function, with the GIL.
class PythonGradient final : public CustomGradient {
 public:
  explicit PythonGradient(nb::callable rule) : rule_(std::move(rule)) {}
  PythonGradient(const PythonGradient&) = delete;
  PythonGradient& operator=(const PythonGradient&) = delete;
  ~PythonGradient() override {
    const nb::gil_scoped_acquire gil;
    rule_.reset();
  }

  std::vector<Var> gradients(std::span<const Var> upstream) override {
    const nb::gil_scoped_acquire gil;
    std::vector<Var> results;
    for (const nb::handle item : rule_(std::vector(upstream.begin(), upstream.end()))) {
      results.push_back(item.is_none() ? TaggedVar() : nb::cast<const Handle&>(item).var());
    }
    return results;
  }

 private:
  nb::callable rule_;
};

}  // namespace

void bind_gradients(Api& api) {
  api.function(
      "grad",
      [](const Handle& loss, const Handle& target, Flag retain_graph) {
        return grad(loss.var(), target.var(), retain_graph).alias();
      },
      "loss"_a, "targets"_a, "retain_graph"_a = true,
      "Records the gradient of the sum of `loss`. It is an ordinary pending Var, so it fuses and has a gradient of its "
      "own. A target that is stopped or out of reach gets zeros, and a warning.");
  api.function(
      "grad",
      [](const Handle& loss, const HeldVars& targets, Flag retain_graph) {
        return grad(loss.var(), held_vars("grad", targets), retain_graph);
      },
      "loss"_a, "targets"_a, "retain_graph"_a = true, "The same for several targets.");
  api.internal(
      "_with_custom_gradient",
      [](const std::vector<Var>& inputs, const std::vector<TaggedVar>& outputs, const nb::callable& rule) {
        const std::vector<Var> values(outputs.begin(), outputs.end());
        std::vector<TaggedVar> results;
        for (const Var& result : with_custom_gradient(inputs, values, std::make_shared<PythonGradient>(rule))) {
          results.emplace_back(result.alias(), outputs[results.size()].is_scalar);
        }
        return results;
      },
      "inputs"_a, "outputs"_a, "rule"_a);
}

}  // namespace jute::python
