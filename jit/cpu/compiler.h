/// From kernel source to machine code, through Clang in this process. LLVM is loaded by the first call that needs it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/cpu/target.h"
#include "jit/ir/error.h"

namespace jute::jit {

/// Compiles `source` to an object file, for any target on any machine. Thread-safe; throws CompileError with Clang's
/// diagnostics.
///
/// The source sees JUTE_LANES and the files of codegen_templates/, and no other header. Signed overflow wraps, any
/// pointers may alias, and floating-point operations are neither contracted nor reordered. Every function that is not
/// marked noinline is inlined, short constant loops are unrolled, and nothing is vectorised automatically.
std::string compile(std::string_view source, const CpuTarget& target);

/// Returns all that decides the result of `compile` besides the source: compiler version, flags, target and templates.
/// It does not load LLVM.
std::string compiler_identity(const CpuTarget& target);

struct UserObject {
  std::string object;
  /// The mangled names of the host stubs of the source's CUDA kernels. Each stub passes its index here to
  /// `cudaLaunchKernel`.
  std::vector<std::string> stubs;
  /// For each pointer parameter of the function `jute_run`, if there is one: false if nothing is ever written through
  /// it.
  std::vector<bool> writes;
};

/// As `compile`, for the user's C++17, or for the host part of the user's CUDA. The source also sees the system's
/// headers, those in `folders`, and an empty one for each name of `stand_ins`. It may throw and have globals, and is
/// fully optimised.
UserObject compile_user_code(std::string_view source, const CpuTarget& target, std::span<const std::string> folders,
                             std::span<const std::string> stand_ins, bool is_cuda);
std::string user_compiler_identity(const CpuTarget& target);

/// Links an object for this machine into the process, and returns the address of its symbol `entry`. The code is never
/// unloaded. Thread-safe; throws CompileError if `resolve` returns null for a function that the object calls, unless
/// the object that gave the address `companion` defines it.
void* link(std::string_view object, std::string_view entry, void* (*resolve)(std::string_view name),
           const void* companion = nullptr);

}  // namespace jute::jit
