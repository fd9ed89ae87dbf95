#include "runtime/opaque/user_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>

#include "jit/cpu/compiler.h"
#include "jit/custom/compiler.h"
#include "jit/custom/cuda_split.h"
#include "runtime/cpu/kernel_store.h"
#include "runtime/cuda/kernel_store.h"
#include "runtime/device/kernel_loader.h"
#include "runtime/process/lock.h"
#include "runtime/sync/manifest_writer.h"
#include "runtime/sync/profiler.h"

namespace jute {
namespace {

static_assert(jittor::NanoVector::kCapacity == kMaxRank);

struct LoadedCode {
  code_abi::Entry entry;
  std::vector<cuda::Function> kernels;
};

/// The code of the CPU, or of one GPU.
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

LoadedCode link(std::string_view binary, cuda::Device* device) {
  const jit::CodeBinary parts = jit::parts_of(binary);
  LoadedCode loaded{jit::link_code(parts.object), {}};
  try {
    const cuda::Module module = parts.kernels > 0 ? device->load(parts.cubin) : nullptr;
    for (std::size_t k = 0; k < parts.kernels; ++k) {
      loaded.kernels.push_back(device->function(module, jit::entry_name(k)));
    }
  } catch (const cuda::DeviceError& refusal) {
    throw jit::CompileError(refusal.what());  // Then a cached one is a miss.
  }
  return loaded;
}

const LoadedCode& load(const jit::CustomKernel& code, cuda::Device* device) {
  const GraphLock lock;
  static auto& stores = *new std::map<const cuda::Device*, CodeStore>;  // Other threads may outlive main.
  CodeStore& store = stores[device];
  const LoadedCode*& loaded = store.by_text[key_of(code)];
  if (loaded == nullptr) {
    const std::string source = jit::source_of(code);
    const jit::Target target = device != nullptr ? jit::Target(cuda::target_of(*device)) : jit::target_for(cpu_isa());
    const auto add = [&](std::string_view binary) -> void* { return &store.linked.emplace_back(link(binary, device)); };
    loaded = static_cast<const LoadedCode*>(store.loader.load({&source, 1}, jit::code_compiler(target), add)[0]);
  }
  return *loaded;
}

/// Serves one call. No exception may pass through the user's code, so it keeps the first for afterwards.
class CudaServices final : public code_abi::Device {
 public:
  CudaServices(cuda::Device& device, const LoadedCode& code) : device_(device), code_(code) {}

  bool launch(const code_abi::Launch& launch) override {
    const auto& [kernel, blocks, threads, shared_bytes, arguments] = launch;
    // The usual (n + 255) / 256 blocks are none for an empty tensor.
    if (std::ranges::count(blocks, 0) > 0) return true;
    const cuda::KernelLaunch request{.function = code_.kernels[kernel],
                                     .grid = {blocks[0], blocks[1], blocks[2]},
                                     .block = {threads[0], threads[1], threads[2]},
                                     .shared_bytes = static_cast<unsigned>(shared_bytes),
                                     .parameters = arguments};
    return attempt([&] { device_.launch(request); });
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
    return bytes == 0 || attempt([&] { cuda::driver().fill(memory, byte, bytes, device_.stream()); });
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

  cuda::Device& device_;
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

void UserCode::execute(bool is_cuda, std::span<const Tensor> inputs, std::span<const Tensor> outputs) try {
  const std::span<const Tensor> values = inputs.last(starts_from_values ? outputs.size() : 0);
  inputs = inputs.first(inputs.size() - values.size());
  const jit::CustomKernel code = code_for(is_cuda, inputs, outputs);
  if (code.body.empty()) throw ValueError(fmt::format("there is no {} to run on the CPU", code.body_name));
  cuda::Device* device = is_cuda ? &cuda::current_device() : nullptr;
  const LoadedCode& loaded = load(code, device);
  if (is_recording()) {
    // Both, so that a run on a CPU can prewarm a GPU.
    for (const jit::CustomKernel& each : {code, code_for(!is_cuda, inputs, outputs)}) {
      if (!each.body.empty()) record_code(each);
    }
  }
  if (profiler::is_on) profiler::start_work();  // Again, to leave out compiling.

  std::vector<jittor::Var> tensors;
  for (const auto& list : {inputs, outputs}) std::ranges::transform(list, back_inserter(tensors), view_of);
  for (std::size_t k = 0; k < values.size(); ++k) {
    const std::size_t bytes = tensors[inputs.size() + k].size;
    if (bytes == 0) continue;
    is_cuda ? device->copy(outputs[k].data, values[k].data, bytes)
            : void(std::memcpy(outputs[k].data, values[k].data, bytes));
    for (jittor::Var& input : std::span(tensors).first(inputs.size())) {
      if (input.mem_ptr == values[k].data) input.mem_ptr = outputs[k].data;
    }
  }
  std::vector<code_abi::Datum> numbers;
  for (const auto& [key, value] : data()) numbers.push_back({key.c_str(), value});
  std::optional<CudaServices> services;
  if (is_cuda) services.emplace(*device, loaded);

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

void UserCode::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) { execute(false, inputs, outputs); }

void UserCode::launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs, void* /*stream*/) {
  execute(true, inputs, outputs);
}

}  // namespace jute
