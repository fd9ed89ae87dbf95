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

std::vector<Module> load_modules(const Device& device, std::span<const std::string> sources,
                                 const jit::Compiler& compiler) {
  const auto link = [&](std::string_view cubin) -> void* {
    try {
      return device.load(cubin);
    } catch (const DeviceError& refusal) {
      // A cached cubin may come from a newer NVRTC than this driver knows, and then counts as a miss.
      throw jit::CompileError(refusal.what());
    }
  };
  std::vector<Module> modules;
  for (void* module : kernels_of(device).loader.load(sources, compiler, link)) {
    modules.push_back(static_cast<Module>(module));
  }
  return modules;
}

std::vector<Function> load_kernels(const Device& device, std::span<const std::string> sources) {
  std::vector<Function> functions;
  for (Module module : load_modules(device, sources, jit::compiler_for(target_of(device)))) {
    Function& function = kernels_of(device).entry_points[module];
    if (function == nullptr) function = device.function(module, "kernel");
    functions.push_back(function);
  }
  return functions;
}

}  // namespace jute::cuda
