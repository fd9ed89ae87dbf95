#include "runtime/cpu/kernel_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "jit/cpu/compiler.h"
#include "jit/ir/error.h"
#include "jit/target.h"
#include "runtime/cpu/math_library.h"
#include "runtime/device/kernel_loader.h"

namespace jute {
namespace {

void* resolve(std::string_view name) {
  // LLVM calls these for copies and fills even where the source does not.
  if (name == "memcpy") return reinterpret_cast<void*>(&std::memcpy);
  if (name == "memmove") return reinterpret_cast<void*>(&std::memmove);
  if (name == "memset") return reinterpret_cast<void*>(&std::memset);
  for (const KernelSymbol& symbol : math_symbols()) {
    if (name == symbol.name) return symbol.address;
  }
  return nullptr;
}

void* link_kernel(std::string_view object) { return jit::link(object, "kernel", resolve); }

std::vector<jit::Isa> levels_of_this_machine() {
  using enum jit::Isa;
  switch (jit::host_isa()) {
    case x86_64_v4: return {x86_64_v4, x86_64_v3, x86_64_v2};
    case x86_64_v3: return {x86_64_v3, x86_64_v2};
    default: return {jit::host_isa()};
  }
}

}  // namespace

std::vector<jit::Isa> levels_that_run_here() {
  std::vector<jit::Isa> levels = levels_of_this_machine();
  const char* most = std::getenv("JUTE_CPU_TARGET");
  if (most == nullptr || *most == '\0') return levels;
  const auto first = std::ranges::find(levels, jit::isa_named(most));
  if (first == levels.end()) {
    throw ValueError(
        fmt::format("JUTE_CPU_TARGET is \"{}\"; expected {}, or a level below it", most, name_of(levels.front())));
  }
  return {first, levels.end()};
}

jit::Isa cpu_isa() {
  static const jit::Isa chosen = [] {
    const std::vector<jit::Isa> levels = levels_that_run_here();
    std::vector<jit::Compiler> compilers;
    compilers.reserve(levels.size());
    for (const jit::Isa isa : levels) compilers.push_back(jit::compiler_for(jit::target_for(isa)));
    return levels[best_prewarmed(compilers)];
  }();
  return chosen;
}

std::vector<abi::Kernel> load_kernels(std::span<const jit::KernelSource> sources, const jit::CpuTarget& target) {
  static auto& loader = *new KernelLoader;  // Other threads may outlive main.
  std::vector<abi::Kernel> kernels;
  kernels.reserve(sources.size());
  for (void* address : loader.load(sources, jit::compiler_for(target), link_kernel)) {
    kernels.push_back(reinterpret_cast<abi::Kernel>(address));
  }
  return kernels;
}

}  // namespace jute
