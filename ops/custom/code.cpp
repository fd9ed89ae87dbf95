#include "ops/custom/code.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/core/opaque.h"
#include "ops/custom/shrink.h"
#include "runtime/data.h"
#include "runtime/graph/node.h"
#include "runtime/graph/tape.h"
#include "runtime/opaque/user_code.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/record.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

using Definition = std::shared_ptr<const CodeDefinition>;
using Vars = std::span<const Var>;
using Handles = std::span<Var* const>;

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

std::vector<Var> values_of(Handles handles) {
  std::vector<Var> values;
  for (const Var* handle : handles) values.push_back(*handle);
  return values;
}

/// Copies of one Var get one address.
std::vector<Var*> handles_of(std::vector<Var>& vars) {
  std::vector<Var*> handles;
  handles.reserve(vars.size());
  for (const Var& var : vars) {
    const auto is_same = [&](const Var& other) {
      return other.node() == var.node() && other.history() == var.history();
    };
    handles.push_back(&*std::ranges::find_if(vars, is_same));
  }
  return handles;
}

std::vector<TensorType> types_of(Vars vars) {
  std::vector<TensorType> types;
  for (const Var& var : vars) types.push_back({var.dtype(), var.shape()});
  return types;
}

/// Repoints `input` to its value after the code. That parts a Var from an array that shares its memory, which only a
/// real write may do. So for such a Var this runs the code now, and compares.
void follow_code(Var& input, const Var& after) {
  if (input.node()->is_exposed()) {
    Tape::spoil("passes memory that an array shares to a `code` that may write into it");
    const Tape::Pause pause;
    const std::shared_ptr<const void> left = read(after), given = read(input);
    if (std::memcmp(left.get(), given.get(), input.node()->bytes()) == 0) return;
  }
  take_value(input, after);
}

/// Records `opaque`, whose outputs have `types` and start from `starts` if there are any. Other Vars may share an
/// input's memory. So one that the code may write into becomes a further output, and its handle is repointed to that.
std::vector<Var> record_code(const std::shared_ptr<CodeOpaque>& opaque, Handles inputs, std::vector<TensorType> types,
                             Handles starts = {}) {
  const auto is_repeated = [&](const Var* input) { return std::ranges::count(inputs, input) > 1; };
  opaque->input_types = types_of(values_of(inputs));
  opaque->output_types = types;
  opaque->may_overlap = !starts.empty() || std::ranges::any_of(inputs, is_repeated);
  const LoadedCode* const code = inputs.empty() ? nullptr : opaque->compiled_ahead();

  const GraphLock lock;
  std::vector<Var> operands = values_of(inputs);
  opaque->input_types = types_of(operands);  // Another thread may have repointed one during the compile.
  const std::size_t count = types.size();
  std::vector<Var*> targets(starts.begin(), starts.end());
  targets.resize(count);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    // Code that does not compile yet cannot run now, as `follow_code` would have it.
    const bool follows = code != nullptr ? code->may_write(k) : !inputs[k]->node()->is_exposed();
    if (!follows || std::ranges::count(targets, inputs[k]) > 0) continue;
    targets.push_back(inputs[k]);
    types.push_back(opaque->input_types[k]);
  }
  for (const Var* input : inputs) {
    const std::size_t target = std::ranges::find(targets, input) - targets.begin();
    opaque->stand_ins.push_back(target < targets.size() ? std::optional(target) : std::nullopt);
  }

  for (const Var* start : starts) operands.push_back(*start);
  std::vector<Var> results = record_opaque(opaque, operands, types);
  for (std::size_t k = count; k < results.size(); ++k) follow_code(*targets[k], results[k]);
  results.resize(count);
  return results;
}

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
    const auto opaque = std::make_shared<CodeOpaque>(definition, site, derivative);
    opaque->input_types = types_of(operands);
    opaque->output_types = types_of(inputs.subspan(input, 1));
    opaque->stand_ins.resize(operands.size());
    opaque->drops_writes = true;
    const Var part = with_no_derivative("code", operands, record_opaque(opaque, operands, opaque->output_types)[0]);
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
  std::vector<Var> own = inputs;
  return code_in_place(definition, handles_of(own), std::move(outputs));
}

std::vector<Var> code_over(const Definition& definition, const std::vector<Var>& inputs,
                           const std::vector<Var>& outputs) {
  std::vector<Var> own = inputs;
  own.insert(own.end(), outputs.begin(), outputs.end());
  const std::vector<Var*> handles = handles_of(own);
  return code_over_in_place(definition, Handles(handles).first(inputs.size()), Handles(handles).last(outputs.size()));
}

std::vector<Var> code_in_place(const Definition& definition, Handles inputs, std::vector<TensorType> outputs) {
  if (outputs.empty()) refuse("code", "there must be at least one output");
  const std::string site = embedder().call_site();
  const auto opaque = std::make_shared<CodeOpaque>(definition, site);
  for (TensorType& type : outputs) {
    const bool is_room = !type.shape.empty() && type.shape[0] < 0 && type.shape[0] >= -kMaxElements;
    if (is_room) type.shape[0] = -type.shape[0];
    type.shape = checked_shape("code", type.shape);
    opaque->may_shrink.push_back(is_room);
  }
  std::vector<Var> results = record_code(opaque, inputs, std::move(outputs));
  if (std::ranges::count(opaque->may_shrink, true) > 0) sync(results);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!opaque->may_shrink[k]) continue;
    Tape::require_constant(results[k], "`code` gives a shape that depends on the data");
    results[k] = shrunk(results[k], opaque->final_shapes[k]);
  }
  return with_gradients(definition, site, values_of(inputs), std::move(results));
}

std::vector<Var> code_over_in_place(const Definition& definition, Handles inputs, Handles outputs) {
  if (outputs.empty()) refuse("code", "there must be at least one output");
  const std::string site = embedder().call_site();
  const auto opaque = std::make_shared<CodeOpaque>(definition, site);
  std::vector<Var> results = record_code(opaque, inputs, types_of(values_of(outputs)), outputs);
  return with_gradients(definition, site, values_of(inputs), std::move(results));
}

void take_value(Var& var, const Var& value) {
  const GraphLock lock;
  if (var.node() != value.node()) var = Var(value.stopped().node(), var.history());
}

}  // namespace jute
