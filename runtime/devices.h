/// The choice of where Programs run. Each value moves by itself when a Program elsewhere reads it.
#pragma once

#include <string>
#include <vector>

#include "runtime/device/place.h"

namespace jute {

/// Names a folder in which NVIDIA's wheels may be installed.
void add_package_folder(const std::string& folder);

/// Returns how many GPUs this process sees. Asking starts the driver, after which a forked child cannot use CUDA.
int device_count();

/// Names each of those GPUs, as "NVIDIA H100 (sm_90)". It opens them all.
std::vector<std::string> device_names();
/// Returns the architecture of each, as 90 for sm_90. It opens them all.
std::vector<int> device_architectures();

/// Moves later Programs to the GPU, or back to the CPU. What is pending first runs where it was recorded.
///
/// Without a usable GPU this throws and says what is missing. With JUTE_CUDA_FALLBACK=1 in the environment it warns
/// instead, once, and leaves the flag off.
void set_use_cuda(bool use_cuda);
/// Chooses the GPU. If CUDA is in use, this checks the id and first runs what is pending on the old GPU. Otherwise
/// `set_use_cuda` checks the id.
void set_device_id(int device_id);
/// Makes the ranks of one machine take its GPUs in turn, unless `set_device_id` chooses. It does not start the driver.
void set_local_rank(int local_rank);

}  // namespace jute
