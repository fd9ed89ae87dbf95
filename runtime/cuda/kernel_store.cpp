#include "runtime/cuda/kernel_store.h"

#include <map>
#include <optional>

#include "jit/cuda/compiler.h"
#include "jit/target.h"
#include "runtime/device/kernel_loader.h"

namespace jute::cuda {
namespace {

struct DeviceKernels {
  std::optional<jit::CudaTarget> target;
  KernelLoader loader;
  std::map<Module, Function> entry_points;
};

DeviceKernels& kernels_of(const Device& device) {
  static auto& by_ordinal = *new std::map<int, DeviceKernels>;  // Other threads may outlive main.
  return by_ordinal[device.ordinal()];
}

}  // namespace

jit::CudaTarget target_of(const Device& device) {
  std::optional<jit::CudaTarget>& target = kernels_of(device).target;
  if (!target) {
    // A cubin runs on the later minor versions of its major one.
    std::vector<jit::Compiler> compilers;
    for (int sm = device.sm(); sm / 10 == device.sm() / 10; --sm) {
      compilers.push_back(jit::compiler_for(jit::CudaTarget{sm}));
    }
    target = {device.sm() - static_cast<int>(best_prewarmed(compilers))};
  }
  return *target;
}

std::vector<Function> load_kernels(const Device& device, std::span<const jit::KernelSource> sources) {
  const auto link = [&](std::string_view cubin) -> void* { return device.load_module(cubin); };
  std::vector<Function> functions;
  for (void* loaded : kernels_of(device).loader.load(sources, jit::compiler_for(target_of(device)), link)) {
    auto* module = static_cast<Module>(loaded);
    Function& function = kernels_of(device).entry_points[module];
    if (function == nullptr) function = device.function(module, "kernel");
    functions.push_back(function);
  }
  return functions;
}

}  // namespace jute::cuda
