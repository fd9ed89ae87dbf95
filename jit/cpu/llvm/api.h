/// What libjute_llvm.so and libjute_linker.so offer. They hold Clang and LLVM with their symbols hidden, so that they
/// can share a process with any other copy of them, and each is opened when it is first needed. The linker is apart
/// because a warm cache needs nothing else, and loading the compiler takes as long as a small network's first call.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/backend/templates.h"

namespace jute::jit {

struct CompileJob {
  std::string_view source;
  /// For Clang's front end (cc1), not for its driver.
  std::span<const std::string> flags;
  /// The passes to run, as `opt -passes` takes them.
  std::string_view pipeline;
  std::span<const TemplateFile> headers;

  /// Set for the user's code, which also sees the disk and the system's headers, and is not flattened. It receives the
  /// names of the stubs of the source's CUDA kernels, in the order of the numbers that they give `cudaLaunchKernel`.
  std::vector<std::string>* user_stubs = nullptr;
  /// Whose system headers those are.
  std::string_view triple = {};

  bool is_user_code() const { return user_stubs != nullptr; }
};

/// The address of a function that an object calls, or null if it may not.
using SymbolResolver = void* (*)(std::string_view name);

/// All functions are thread-safe. LLVM is built without exceptions, so they report failure by their result, and
/// its cause in `errors`.
struct LlvmApi {
  /// The object file, or nothing.
  std::string (*compile)(const CompileJob& job, std::string& errors);
};

struct LinkerApi {
  /// Links `object` into this process for good. Gives the address of its symbol `entry`, or null.
  void* (*link)(std::string_view object, std::string_view entry, SymbolResolver resolve, std::string& errors);
};

/// Each library exports its one struct under this name.
inline constexpr const char* kLlvmApiSymbol = "jute_llvm_api";

// For the compiler's own files.
std::string compile_with_clang(const CompileJob& job, std::string& errors);

}  // namespace jute::jit
