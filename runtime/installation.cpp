#include "runtime/installation.h"

#include "cache/blob_store.h"
#include "jit/cuda/libraries.h"
#include "runtime/cpu/kernel_store.h"
#include "runtime/devices.h"
#include "runtime/process/thread_pool.h"

namespace jute {

Installation inspect_installation() {
  using enum jit::Nvidia;
  Installation found{.cpu_target = std::string(name_of(cpu_isa())),
                     .host_target = std::string(name_of(jit::host_isa())),
                     .threads = thread_count(),
                     .cache_folder = cache::default_folder(),
                     .gpus = device_names()};
  for (const auto& [name, library] :
       {std::pair{"driver", driver}, {"NVRTC", nvrtc}, {"cuBLASLt", cublas_lt}, {"cuDNN", cudnn}, {"NCCL", nccl}}) {
    found.library_problems[name] = jit::nvidia_library(library).problem;
  }
  return found;
}

}  // namespace jute
