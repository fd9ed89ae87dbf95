/// From CUDA source to loaded code, through the disk cache. Everything here needs the graph's lock.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "jit/backend/kernel_cache.h"
#include "jit/cuda/target.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {

/// The device's own architecture, or an older one that it runs if the cache was prewarmed only for that.
jit::CudaTarget target_of(const Device& device);

/// Each source's module, valid for the life of the process. See KernelLoader::load.
std::vector<Module> load_modules(const Device& device, std::span<const std::string> sources,
                                 const jit::Compiler& compiler);

/// The function `kernel` of each source that the planner wrote.
std::vector<Function> load_kernels(const Device& device, std::span<const std::string> sources);

}  // namespace jute::cuda
