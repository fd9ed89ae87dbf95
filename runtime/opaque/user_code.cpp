#include "runtime/opaque/user_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cache/blob_store.h"
#include "jit/custom/written_inputs.h"
#include "jit/ir/error.h"
#include "runtime/device/step_timer.h"
#include "runtime/opaque/code_session.h"
#include "runtime/sync/manifest_writer.h"

namespace jute {

std::set<int> UserCode::written_inputs() const {
  static auto& known = *new std::map<cache::Key, std::vector<int>>;  // Other threads may outlive main.
  std::set<int> written;
  for (const bool is_cuda : {false, true}) {
    const jit::CustomKernel code = text(is_cuda);
    std::string aliases;
    for (const auto& [alias, tensor] : code.aliases) aliases += fmt::format("@alias({}, {})", alias, tensor);
    const auto [entry, is_new] = known.try_emplace(cache::key_of({aliases, code.header, code.body}));
    if (is_new) entry->second = jit::written_inputs(fmt::format("{};{}\n;{}", aliases, code.header, code.body));
    written.insert(entry->second.begin(), entry->second.end());
  }
  return written;
}

jit::CustomKernel UserCode::code_for(bool is_cuda, std::span<const Tensor> inputs,
                                     std::span<const Tensor> outputs) const {
  jit::CustomKernel code = text(is_cuda);
  code.may_overlap = starts_from_values || input_copies > 0;
  for (const auto& [tensors, operands] : {std::pair(inputs, &code.inputs), std::pair(outputs, &code.outputs)}) {
    for (const Tensor& tensor : tensors) {
      operands->push_back({tensor.dtype, tensor.shape.rank()});
      code.is_large = code.is_large || tensor.shape.numel() > INT32_MAX;
    }
  }
  return code;
}

void UserCode::execute(Device& device, std::span<const Tensor> inputs, std::span<const Tensor> outputs) try {
  const bool is_cuda = device.place().kind == DeviceKind::cuda;
  const std::span<const Tensor> results = std::exchange(outputs, outputs.first(outputs.size() - input_copies));
  const std::span<const Tensor> values = inputs.last(starts_from_values ? outputs.size() : 0);
  inputs = inputs.first(inputs.size() - values.size());
  const jit::CustomKernel code = code_for(is_cuda, inputs, outputs);
  if (code.body.empty()) throw ValueError(fmt::format("there is no {} to run on the CPU", code.body_name));
  const LoadedCode& loaded = load_code(code, device);
  if (is_writing_manifests()) {
    // The sources for both devices are added, so that a run on a CPU can prewarm a GPU.
    for (const jit::CustomKernel& each : {code, code_for(!is_cuda, inputs, outputs)}) {
      if (!each.body.empty()) add_to_manifests(each);
    }
  }
  if (step_timer::is_on) step_timer::start_work(device);  // Restarted, to leave out compiling.

  std::vector<jittor::Var> tensors;
  for (const auto& list : {inputs, outputs}) std::ranges::transform(list, back_inserter(tensors), view_of);
  std::map<std::size_t, const Tensor*> initial_values;
  for (std::size_t k = 0; k < values.size(); ++k) initial_values[k] = &values[k];
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const std::optional<std::size_t> result = stand_ins[k];
    if (!result) continue;
    initial_values[*result] = &inputs[k];
    tensors[k].mem_ptr = results[*result].data;
  }
  for (const auto& [result, value] : initial_values) {
    const std::size_t bytes = value->shape.numel() * size_of(value->dtype);
    if (bytes > 0) device.copy(results[result].data, value->data, bytes);
  }
  std::vector<code_abi::Datum> numbers;
  for (const auto& [key, value] : data()) numbers.push_back({key.c_str(), value});

  CodeSession(device).run(
      loaded, {.tensors = tensors.data(), .data = numbers.data(), .data_count = static_cast<int>(numbers.size())});
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const bool has_room = !may_shrink.empty() && may_shrink[k];
    const Shape shape = final_shape(tensors[inputs.size() + k], outputs[k].shape, has_room);
    if (has_room) final_shapes[k] = shape;
  }
} catch (...) {
  rethrow_at("code", site_);
}

void UserCode::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  execute(device_at(kHost), inputs, outputs);
}

void UserCode::launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Device& device) {
  execute(device, inputs, outputs);
}

}  // namespace jute
