/// Compiles the source of a user's kernel, and links it into this process.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "jit/backend/kernel_cache.h"
#include "jit/custom/abi.h"
#include "jit/custom/code.h"
#include "jit/target.h"

namespace jute::jit {

/// Returns the language of the user's source that `target` runs, if there is one.
std::optional<Language> language_of(const Target& target);

/// Returns the compiler for sources from jit/custom/code.h, for a target that has a language. For a GPU, the host part
/// is compiled for the baseline of this machine's architecture.
Compiler code_compiler(const Target& target);

/// Views into a binary that `code_compiler` made.
struct CodeBinary {
  std::string_view object;
  /// Empty if the source has no CUDA kernels. `entry_name` in jit/custom/cuda_split.h gives their names.
  std::string_view cubin;
  std::size_t kernels = 0;
  /// For a `jt.code`, a character for each input and then each output: 'r' if the compiler has proved that the code
  /// only reads it, and otherwise 'w'. Empty if the compiler could not examine the code.
  std::string_view accesses;
};
CodeBinary parts_of(std::string_view binary);

/// Links the host part against the system's C and C++ libraries, and against the code of `companion` if that is not
/// null. The code is never unloaded. Throws CompileError.
code_abi::Entry link_code(std::string_view object, code_abi::Entry companion);

}  // namespace jute::jit
