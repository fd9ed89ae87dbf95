/// From kernel source to machine code, through Clang in this process. LLVM is loaded by the first call that needs it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/cpu/target.h"
#include "jit/ir/error.h"

namespace jute::jit {

/// The object file of `source`, for any target on any host. Thread-safe; throws with Clang's diagnostics.
///
/// The source sees JUTE_LANES and the files of codegen_templates/, and no other header. Signed overflow wraps, any
/// pointers may alias, and floating-point operations are neither contracted nor reordered. Every function that is not
/// marked noinline is inlined, short constant loops are unrolled, and nothing is vectorised that was not written so.
std::string compile(std::string_view source, const CpuTarget& target);

/// All that decides the result of `compile` besides the source: compiler version, flags, target and templates.
/// Needs no LLVM.
std::string compiler_identity(const CpuTarget& target);

struct UserObject {
  std::string object;
  /// The mangled names of the functions that stand for CUDA kernels. Each gives `cudaLaunchKernel` its place here.
  std::vector<std::string> stubs;
};

/// As `compile`, for C++17 that a person wrote, or the host's part of such CUDA. It also sees the system's headers and
/// those in `folders`, may throw and have globals, and is optimised in full.
UserObject compile_user_code(std::string_view source, const CpuTarget& target, std::span<const std::string> folders,
                             bool is_cuda);
std::string user_compiler_identity(const CpuTarget& target);

/// Links an object for the host into this process, for good, and gives the address of its symbol `entry`.
/// Thread-safe; throws if `resolve` gives null for a function that the object calls.
void* link(std::string_view object, std::string_view entry, void* (*resolve)(std::string_view name));

}  // namespace jute::jit
