/// From the source of the user's kernel to a function in this process.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "jit/backend/kernel_cache.h"
#include "jit/custom/abi.h"
#include "jit/target.h"

namespace jute::jit {

/// A source's first lines name its -I folders, each after this.
inline constexpr const char* kFolderMark = "// -I ";

/// Compiles what jit/custom/code.h gives. For a GPU, the host part suits any processor of this machine's family.
Compiler code_compiler(const Target& target);

/// The parts of that compiler's binary, which they point into.
struct CodeBinary {
  std::string_view object;
  /// Empty unless there are kernels, which jit/custom/cuda_split.h names.
  std::string_view cubin;
  std::size_t kernels = 0;
};
CodeBinary parts_of(std::string_view binary);

/// Links the host's part for good, against the system's C and C++ libraries. Throws CompileError.
code_abi::Entry link_code(std::string_view object);

}  // namespace jute::jit
