#include "runtime/opaque/user_code.h"

#include <fmt/format.h>

#include <algorithm>

#include "jit/ir/error.h"
#include "runtime/device/step_timer.h"
#include "runtime/opaque/code_session.h"
#include "runtime/sync/manifest_writer.h"

namespace jute {

jit::CustomKernel UserCode::code_for(bool is_cuda, std::span<const Tensor> inputs,
                                     std::span<const Tensor> outputs) const {
  jit::CustomKernel code = text(is_cuda);
  code.may_overlap = starts_from_values;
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
  for (std::size_t k = 0; k < values.size(); ++k) {
    const std::size_t bytes = tensors[inputs.size() + k].size;
    if (bytes == 0) continue;
    device.copy(outputs[k].data, values[k].data, bytes);
    for (jittor::Var& input : std::span(tensors).first(inputs.size())) {
      if (input.mem_ptr == values[k].data) input.mem_ptr = outputs[k].data;
    }
  }
  std::vector<code_abi::Datum> numbers;
  for (const auto& [key, value] : data()) numbers.push_back({key.c_str(), value});

  CodeSession(device).run(
      loaded, {.tensors = tensors.data(), .data = numbers.data(), .data_count = static_cast<int>(numbers.size())});
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const bool has_room = !may_shrink.empty() && may_shrink[k];
    final_shapes.push_back(final_shape(tensors[inputs.size() + k], outputs[k].shape, has_room));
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
