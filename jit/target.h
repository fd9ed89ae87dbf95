/// The targets that jute compiles for. Outside a target's own folder, only this file and its .cpp choose among them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "jit/backend/kernel_cache.h"
#include "jit/cpu/target.h"
#include "jit/cuda/target.h"

namespace jute::jit {

class Backend;
struct BackendOptions;

using Target = std::variant<CpuTarget, CudaTarget>;

[[nodiscard]] std::unique_ptr<Backend> backend_for(const Target& target, const BackendOptions& options);
[[nodiscard]] Compiler compiler_for(const Target& target);

/// "x86-64-v3", "sm_90" and so on.
std::string name_of(const Target& target);
/// The inverse of name_of. "native" is the best target for this machine's CPU.
std::optional<Target> target_named(std::string_view name);

}  // namespace jute::jit
