#include "jit/target.h"

#include "jit/cpu/backend.h"
#include "jit/cuda/backend.h"

namespace jute::jit {

std::unique_ptr<Backend> backend_for(const Target& target, const BackendOptions& options) {
  return std::visit([&](const auto& own) { return make_backend(own, options); }, target);
}

Compiler compiler_for(const Target& target) { return backend_for(target, {})->compiler(); }

std::string name_of(const Target& target) { return backend_for(target, {})->name(); }

std::optional<Target> target_named(std::string_view name) {
  if (name == "native") return target_for(host_isa());
  if (const auto isa = isa_named(name)) return target_for(*isa);
  if (const auto gpu = cuda_target_named(name)) return *gpu;
  return std::nullopt;
}

}  // namespace jute::jit
