/// The instruction sets and vector widths that CPU kernels are compiled for.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jute::jit {

/// A feature level. It is never a particular CPU's name, so that a cache can be shipped to other machines.
enum class Isa : std::uint8_t { x86_64_v2, x86_64_v3, x86_64_v4, aarch64 };

/// What CPU kernels are generated and compiled for.
struct CpuTarget {
  Isa isa;
  /// The lanes of a vector of any dtype: 4, 8 or 16. It need not be the ISA's own width, so that every schedule can be
  /// tested on any machine.
  int lanes;
  /// Whether the processor sums products of bytes in vectors (VNNI). That changes kernels' arguments, and no source.
  bool has_byte_dots = false;
  /// Likewise, whether it sums products of bfloat16 faster than those of float32.
  bool has_bfloat16_dots = false;

  bool operator==(const CpuTarget&) const = default;
};

/// Returns the target for `isa` whose vectors fill its registers with float32.
CpuTarget target_for(Isa isa);

/// Returns the best level that this machine runs. It does not load LLVM.
Isa host_isa();

/// Returns the target for `isa`, which this machine runs, with what the machine has beyond that level.
CpuTarget host_target(Isa isa);

/// "x86-64-v3", "aarch64" and so on.
std::string_view name_of(Isa isa);
std::optional<Isa> isa_named(std::string_view name);

}  // namespace jute::jit
