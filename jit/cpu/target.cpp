#include "jit/cpu/target.h"

#include <array>
#include <cstddef>

namespace jute::jit {
namespace {

struct IsaInfo {
  std::string_view name;
  int lanes;
};

/// In the order of Isa.
constexpr std::array<IsaInfo, 4> kIsas{{{"x86-64-v2", 4}, {"x86-64-v3", 8}, {"x86-64-v4", 16}, {"aarch64", 4}}};

}  // namespace

CpuTarget target_for(Isa isa) { return {.isa = isa, .lanes = kIsas[static_cast<std::size_t>(isa)].lanes}; }

Isa host_isa() {
#if defined(__aarch64__)
  return Isa::aarch64;
#else
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return Isa::x86_64_v4;
  if (__builtin_cpu_supports("x86-64-v3")) return Isa::x86_64_v3;
  return Isa::x86_64_v2;
#endif
}

std::string_view name_of(Isa isa) { return kIsas[static_cast<std::size_t>(isa)].name; }

std::optional<Isa> isa_named(std::string_view name) {
  for (std::size_t i = 0; i < kIsas.size(); ++i) {
    if (kIsas[i].name == name) return static_cast<Isa>(i);
  }
  return std::nullopt;
}

}  // namespace jute::jit
