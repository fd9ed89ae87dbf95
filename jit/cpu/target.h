#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jute::jit {

/// A feature level, never a CPU's name, so that a cache can be shipped.
enum class Isa : std::uint8_t { x86_64_v2, x86_64_v3, x86_64_v4, aarch64 };

/// What CPU kernels are generated and compiled for.
struct CpuTarget {
  Isa isa;
  /// Elements in a vector of any dtype: 4, 8 or 16. It need not be the ISA's own width, so that every schedule can be
  /// tested on any machine.
  int lanes;

  bool operator==(const CpuTarget&) const = default;
};

/// `isa` at the width of its float32 registers.
CpuTarget target_for(Isa isa);

/// The best level that this machine runs. Needs no LLVM.
Isa host_isa();

/// "x86-64-v3", "aarch64" and so on.
std::string_view name_of(Isa isa);
std::optional<Isa> isa_named(std::string_view name);

}  // namespace jute::jit
