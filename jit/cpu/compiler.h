/// From kernel source to machine code, through Clang in this process. LLVM is loaded by the first call that needs it.
#pragma once

#include <string>
#include <string_view>

#include "jit/cpu/target.h"

namespace jute::jit {

/// The object file of `source`, for any target on any host. Thread-safe; throws with Clang's diagnostics.
///
/// The source sees JUTE_LANES and the files of codegen_templates/, and no other header. Signed overflow wraps, any
/// pointers may alias, and floating-point operations are neither contracted nor reordered.
std::string compile(std::string_view source, const CpuTarget& target);

/// All that decides the result of `compile` besides the source: compiler version, flags, target and templates.
/// Needs no LLVM.
std::string compiler_identity(const CpuTarget& target);

}  // namespace jute::jit
