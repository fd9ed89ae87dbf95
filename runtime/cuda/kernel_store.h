/// From CUDA source to loaded code, through the disk cache. Everything here needs the graph's lock.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "jit/backend/kernel_cache.h"
#include "jit/cuda/target.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {

/// Returns the device's architecture, or an older compatible one if the cache was prewarmed only for that.
jit::CudaTarget target_of(const Device& device);

/// Returns the function `kernel` of each source that the planner wrote.
std::vector<Function> load_kernels(const Device& device, std::span<const jit::KernelSource> sources);

}  // namespace jute::cuda
