/// The back end for the CPU: the planner's one way into this folder.
#pragma once

#include <memory>

#include "jit/backend/backend.h"
#include "jit/cpu/target.h"

namespace jute::jit {

[[nodiscard]] std::unique_ptr<Backend> make_backend(const CpuTarget& target, const BackendOptions& options);

}  // namespace jute::jit
