/// The back end for NVIDIA's GPUs: the planner's one way into this folder.
#pragma once

#include <memory>

#include "jit/backend/backend.h"
#include "jit/cuda/target.h"

namespace jute::jit {

[[nodiscard]] std::unique_ptr<Backend> make_backend(const CudaTarget& target, const BackendOptions& options);

}  // namespace jute::jit
