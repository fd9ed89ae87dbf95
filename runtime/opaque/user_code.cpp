#include "runtime/opaque/user_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/device/step_timer.h"
#include "runtime/device/storage.h"
#include "runtime/process/lock.h"
#include "runtime/sync/manifest_writer.h"
#include "runtime/sync/opaque_call.h"

namespace jute {
namespace {

bool is_cuda(Place place) { return place.kind == DeviceKind::cuda; }

void copy_into(void* memory, const Tensor& value, const Device& device) {
  if (value.shape.numel() > 0) device.copy(memory, value.data, bytes_of(value.dtype, value.shape));
}

bool holds(const Storage& copy, const Tensor& value, Device& device) {
  const auto bytes_at = [&](const void* memory) {
    std::string bytes(bytes_of(value.dtype, value.shape), '\0');
    if (!bytes.empty()) device.download(bytes.data(), memory, bytes.size());
    return bytes;
  };
  return bytes_at(copy.data()) == bytes_at(value.data);
}

}  // namespace

jit::CustomKernel UserCode::code_for(bool is_cuda) const {
  jit::CustomKernel code = text(is_cuda);
  code.may_overlap = may_overlap;
  for (const auto& [types, operands] :
       {std::pair(&input_types, &code.inputs), std::pair(&output_types, &code.outputs)}) {
    for (const auto& [dtype, shape] : *types) {
      operands->push_back({dtype, std::max(shape.rank(), 1)});
      code.is_large = code.is_large || shape.numel() > INT32_MAX;
    }
  }
  return code;
}

const LoadedCode* UserCode::compiled_ahead() const {
  const Place place = (GraphLock(), place_of(*this));
  const jit::CustomKernel code = code_for(is_cuda(place));
  return code.body.empty() ? nullptr : try_to_load_code(code, device_at(place));
}

bool UserCode::needs(const LoadedCode& code, std::size_t output) const {
  for (std::size_t k = 0; k < stand_ins.size(); ++k) {
    if (stand_ins[k] == output && code.may_write(k)) return true;
  }
  return output < output_types.size();
}

std::vector<UpdatingOpaque::Update> UserCode::unchanged_inputs(Place place) const {
  std::vector<Update> updates;
  for (std::size_t k = 0; k < stand_ins.size(); ++k) {
    if (const auto output = stand_ins[k]; output && *output >= output_types.size()) updates.push_back({k, *output});
  }
  // Code that was never loaded has not run.
  if (const LoadedCode* code = updates.empty() ? nullptr : find_code(code_for(is_cuda(place)), device_at(place))) {
    std::erase_if(updates, [&](const Update& update) { return needs(*code, update.output); });
  }
  return updates;
}

void UserCode::execute(Device& device, std::span<const Tensor> inputs, std::span<const Tensor> outputs) try {
  const std::span<const Tensor> results = std::exchange(outputs, outputs.first(output_types.size()));
  const std::span<const Tensor> values = inputs.subspan(input_types.size());
  inputs = inputs.first(input_types.size());
  const jit::CustomKernel code = code_for(is_cuda(device.place()));
  if (code.body.empty()) throw ValueError(fmt::format("there is no {} to run on the CPU", code.body_name));
  const LoadedCode& loaded = load_code(code, device);
  if (is_writing_manifests()) {
    // The sources for both devices are added, so that a run on a CPU can prewarm a GPU.
    for (const jit::CustomKernel& each : {code, code_for(!is_cuda(device.place()))}) {
      if (!each.body.empty()) add_to_manifests(each);
    }
  }
  if (step_timer::is_on) step_timer::start_work(device);  // Restarted, to leave out compiling.

  std::vector<jittor::Var> tensors;
  for (const auto& list : {inputs, outputs}) std::ranges::transform(list, back_inserter(tensors), view_of);
  std::map<std::size_t, const Tensor*> initial_values;
  for (std::size_t k = 0; k < values.size(); ++k) initial_values[k] = &values[k];
  std::map<std::size_t, Storage> spare_copies;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (const std::optional<std::size_t> result = stand_ins[k]; result && needs(loaded, *result)) {
      initial_values[*result] = &inputs[k];
      tensors[k].mem_ptr = results[*result].data;
    } else if (loaded.may_write(k)) {
      const GraphLock lock;
      tensors[k].mem_ptr = spare_copies.try_emplace(k, tensors[k].size, device.place()).first->second.data();
      copy_into(tensors[k].mem_ptr, inputs[k], device);
    }
  }
  for (const auto& [result, value] : initial_values) copy_into(results[result].data, *value, device);
  std::vector<code_abi::Datum> numbers;
  for (const auto& [key, value] : data()) numbers.push_back({key.c_str(), value});

  CodeSession(device).run(
      loaded, {.tensors = tensors.data(), .data = numbers.data(), .data_count = static_cast<int>(numbers.size())});
  for (const auto& [k, copy] : spare_copies) {
    if (drops_writes || holds(copy, inputs[k], device)) continue;
    throw ValueError(fmt::format(
        "the code wrote into in{}, which was not foreseen at the call. List that input among `outputs`, or set the "
        "compiler's options before the call",
        k));
  }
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
