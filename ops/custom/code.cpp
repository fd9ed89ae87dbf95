#include "ops/custom/code.h"

#include <algorithm>
#include <optional>

#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/core/opaque.h"
#include "ops/custom/shrink.h"
#include "runtime/opaque/user_code.h"
#include "runtime/process/embedder.h"
#include "runtime/record.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

using Definition = std::shared_ptr<const CodeDefinition>;
using Vars = std::span<const Var>;

/// The gradient of one input through one output. Its kernel reads the operator's inputs, then dout, then the outputs.
struct Derivative {
  std::size_t input, output, input_count, output_count;
};

const std::string& body_of(const CodeSource& source, const std::optional<Derivative>& derivative) {
  static const std::string none;
  if (!derivative) return source.body;
  return derivative->input < source.gradients.size() ? source.gradients[derivative->input] : none;
}

class CodeOpaque final : public UserCode {
 public:
  CodeOpaque(Definition definition, std::string site, std::optional<Derivative> derivative = {})
      : UserCode(std::move(site)), definition_(std::move(definition)), derivative_(derivative) {}

  bool runs_on(Place place) const override {
    return place.kind == DeviceKind::cuda && !body_of(definition_->cuda, derivative_).empty();
  }

 private:
  const std::map<std::string, double>& data() const override { return definition_->data; }

  jit::CustomKernel text(bool is_cuda) const override {
    const CodeSource& source = is_cuda ? definition_->cuda : definition_->cpu;
    jit::CustomKernel code{.language = is_cuda ? jit::Language::cuda : jit::Language::cpp,
                           .header = source.header,
                           .body = body_of(source, derivative_),
                           .body_name = is_cuda ? "cuda_src" : "cpu_src",
                           .options = definition_->options};
    code.options.insert(code.options.begin(), source.options.begin(), source.options.end());
    if (!derivative_) return code;
    const auto [input, output, inputs, outputs] = *derivative_;
    code.body_name = fmt::format("{}_grad_src[{}]", is_cuda ? "cuda" : "cpu", input);
    code.aliases = {{"dout", fmt::format("in{}", inputs)}, {"pout", fmt::format("in{}", inputs + 1 + output)}};
    for (std::size_t k = 0; k < outputs; ++k) {
      code.aliases.emplace_back(fmt::format("pout{}", k), fmt::format("in{}", inputs + 1 + k));
    }
    return code;
  }

  Definition definition_;
  std::optional<Derivative> derivative_;
};

Var gradient_of(const Definition& definition, const std::string& site, std::size_t input, Vars inputs, Vars outputs,
                Vars upstream) {
  Var total;
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const Derivative derivative{input, output, inputs.size(), outputs.size()};
    const bool has_source =
        !body_of(definition->cpu, derivative).empty() || !body_of(definition->cuda, derivative).empty();
    if (!has_source || !upstream[output].defined() || !inputs[input].requires_grad()) continue;
    std::vector<Var> operands(inputs.begin(), inputs.end());
    operands.push_back(upstream[output]);
    operands.insert(operands.end(), outputs.begin(), outputs.end());
    const TensorType type{inputs[input].dtype(), inputs[input].shape()};
    const auto opaque = std::make_shared<CodeOpaque>(definition, site, derivative);
    const Var part = with_no_derivative("code", operands, record_opaque(opaque, operands, {&type, 1})[0]);
    total = total.defined() ? total + part : part;
  }
  return total;
}

std::vector<Var> with_gradients(const Definition& definition, const std::string& site, const std::vector<Var>& inputs,
                                std::vector<Var> results) {
  if (definition->cpu.gradients.empty() && definition->cuda.gradients.empty()) {
    for (Var& result : results) result = result.detached();
    return results;
  }
  return with_pullback(inputs, results, [=](Vars given, Vars outputs, Vars upstream) {
    std::vector<Var> gradients;
    gradients.reserve(given.size());
    for (std::size_t k = 0; k < given.size(); ++k) {
      gradients.push_back(gradient_of(definition, site, k, given, outputs, upstream));
    }
    return gradients;
  });
}

}  // namespace

std::vector<Var> code(const Definition& definition, const std::vector<Var>& inputs, std::vector<TensorType> outputs) {
  if (outputs.empty()) refuse("code", "there must be at least one output");
  const std::string site = embedder().call_site();
  const auto opaque = std::make_shared<CodeOpaque>(definition, site);
  for (TensorType& type : outputs) {
    const bool is_room = !type.shape.empty() && type.shape[0] < 0 && type.shape[0] >= -kMaxElements;
    if (is_room) type.shape[0] = -type.shape[0];
    type.shape = checked_shape("code", type.shape);
    opaque->may_shrink.push_back(is_room);
  }
  std::vector<Var> results = record_opaque(opaque, inputs, outputs);
  if (std::ranges::count(opaque->may_shrink, true) > 0) sync(results);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (opaque->may_shrink[k]) results[k] = shrunk(results[k], opaque->final_shapes[k]);
  }
  return with_gradients(definition, site, inputs, std::move(results));
}

std::vector<Var> code_over(const Definition& definition, const std::vector<Var>& inputs,
                           const std::vector<Var>& outputs) {
  if (outputs.empty()) refuse("code", "there must be at least one output");
  const std::string site = embedder().call_site();
  const auto opaque = std::make_shared<CodeOpaque>(definition, site);
  opaque->starts_from_values = true;
  std::vector<Var> operands = inputs;
  std::vector<TensorType> types;
  for (const Var& output : outputs) {
    operands.push_back(output);
    types.push_back({output.dtype(), output.shape()});
  }
  return with_gradients(definition, site, inputs, record_opaque(opaque, operands, types));
}

}  // namespace jute
