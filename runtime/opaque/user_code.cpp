#include "runtime/opaque/user_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>

#include "jit/custom/compiler.h"
#include "jit/ir/error.h"
#include "runtime/device/device.h"
#include "runtime/device/kernel_loader.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/lock.h"
#include "runtime/sync/manifest_writer.h"

namespace jute {
namespace {

static_assert(jittor::NanoVector::kCapacity == kMaxRank);

struct LoadedCode {
  code_abi::Entry entry;
  Device::Launcher launch;
};

/// The user's kernels that are loaded on one device.
struct CodeStore {
  KernelLoader loader;
  std::deque<LoadedCode> linked;
  /// Spares a repeated call the expansion of its macros, and the reading of its headers.
  std::map<cache::Key, const LoadedCode*> by_text;
};

cache::Key key_of(const jit::CustomKernel& code) {
  std::string rest = fmt::format("{} {} {} {}", code.body_name, code.is_large, code.may_overlap, code.inputs.size());
  for (const auto* operands : {&code.inputs, &code.outputs}) {
    for (const auto& [dtype, rank] : *operands) rest += {static_cast<char>(dtype), static_cast<char>(rank)};
  }
  for (const auto& [alias, tensor] : code.aliases) rest.append(alias).append(tensor);
  for (const std::string& option : code.options) rest.append(1, '\n').append(option);
  return cache::key_of({code.header, code.body, rest});
}

const LoadedCode& load(const jit::CustomKernel& code, const Device& device) {
  const GraphLock lock;
  static auto& stores = *new std::map<const Device*, CodeStore>;  // Other threads may outlive main.
  CodeStore& store = stores[&device];
  const LoadedCode*& loaded = store.by_text[key_of(code)];
  if (loaded == nullptr) {
    const std::string text = jit::source_of(code);
    const jit::KernelSource source{text};
    const auto link = [&](std::string_view binary) -> void* {
      const jit::CodeBinary parts = jit::parts_of(binary);
      return &store.linked.emplace_back(LoadedCode{jit::link_code(parts.object), device.load_user_kernels(parts)});
    };
    const jit::Compiler compiler = jit::code_compiler(device.target());
    loaded = static_cast<const LoadedCode*>(store.loader.load({&source, 1}, compiler, link)[0]);
  }
  return *loaded;
}

/// What the host part of the user's code may ask of the device, during one call. No exception may pass through the
/// user's code, so the first is kept in `failure`.
class DeviceServices final : public code_abi::Device {
 public:
  DeviceServices(jute::Device& device, const LoadedCode& code) : device_(device), code_(code) {}

  bool launch(const code_abi::Launch& launch) override {
    // The usual (n + 255) / 256 blocks are none for an empty tensor.
    return std::ranges::count(launch.blocks, 0) > 0 || attempt([&] { code_.launch(launch); });
  }

  void* allocate(unsigned long bytes) override {
    void* memory = nullptr;
    attempt([&] {
      const GraphLock lock;
      memory = device_.allocate(bytes);
      blocks()[memory] = bytes;
    });
    return memory;
  }

  bool release(void* memory) override {
    return memory == nullptr || attempt([&] {
             const GraphLock lock;
             const auto block = blocks().extract(memory);
             if (!block) throw ValueError("cudaFree was given memory that cudaMalloc did not give");
             device_.deallocate(memory, block.mapped());
           });
  }

  bool fill(void* memory, int byte, unsigned long bytes) override {
    return bytes == 0 || attempt([&] { device_.fill(memory, byte, bytes); });
  }

  bool copy(void* to, bool to_device, const void* from, bool from_device, unsigned long bytes) override {
    return bytes == 0 || attempt([&] {
             if (to_device) return from_device ? device_.copy(to, from, bytes) : device_.upload(to, from, bytes);
             return from_device ? device_.download(to, from, bytes) : void(std::memmove(to, from, bytes));
           });
  }

  bool synchronize() override {
    return attempt([&] { device_.wait(); });
  }

  std::exception_ptr failure;

 private:
  /// The sizes of what the user's code has allocated. It may keep that from call to call.
  static std::map<void*, std::size_t>& blocks() {
    static auto& never_destroyed = *new std::map<void*, std::size_t>;
    return never_destroyed;
  }

  bool attempt(const auto& work) noexcept {
    try {
      work();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
    return !failure;
  }

  jute::Device& device_;
  const LoadedCode& code_;
};

jittor::Var view_of(const Tensor& tensor) {
  jittor::NanoVector shape;
  shape.rank = tensor.shape.rank();
  std::ranges::copy(tensor.shape, shape.sizes);
  jittor::Var var{.mem_ptr = tensor.data, .element_size = size_of(tensor.dtype)};
  var.set_shape(shape);
  return var;
}

Shape final_shape(const jittor::Var& var, const Tensor& output, bool may_shrink) {
  Shape shape;
  double count = 1;
  for (int axis = 0; axis < std::min(var.shape.rank, kMaxRank); ++axis) {
    shape.push_back(var.shape[axis]);
    count *= static_cast<double>(var.shape[axis]);
  }
  if (shape == output.shape) return shape;
  if (!may_shrink) throw ValueError("set_shape is for an output whose first size was given as negative");
  if (shape.empty() || std::ranges::min(shape) < 0 || count > static_cast<double>(output.shape.numel())) {
    throw ValueError(
        fmt::format("set_shape was given {}, but there is room for {}", to_string(shape), to_string(output.shape)));
  }
  return shape;
}

}  // namespace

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
  const LoadedCode& loaded = load(code, device);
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
  std::optional<DeviceServices> services;
  if (is_cuda) services.emplace(device, loaded);

  code_abi::Call call{tensors.data(), numbers.data(), static_cast<int>(numbers.size()),
                      services ? &*services : nullptr};
  loaded.entry(&call);
  if (services && services->failure) std::rethrow_exception(services->failure);
  if (call.failure[0] != '\0') throw std::runtime_error(call.failure);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    final_shapes.push_back(final_shape(tensors[inputs.size() + k], outputs[k], !may_shrink.empty() && may_shrink[k]));
  }
} catch (const MemoryError&) {
  throw;
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("code{}{}:\n{}", site_.empty() ? "" : " at ", site_, error.what()));
}

void UserCode::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  execute(device_at(kHost), inputs, outputs);
}

void UserCode::launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Device& device) {
  execute(device, inputs, outputs);
}

}  // namespace jute
