/// The interfaces of libjute_llvm.so and libjute_linker.so, which are each opened at first use.
///
/// They hold Clang and LLVM with hidden symbols, so they can share a process with any other copy of LLVM. The linker is
/// a separate library because a warm cache needs nothing else, and loading the compiler takes as long as a small
/// network's first call.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/backend/templates.h"

namespace jute::jit {

struct CompileJob {
  std::string_view source;
  /// Flags for Clang's front end (cc1), not for its driver.
  std::span<const std::string> flags;
  /// The passes to run, as `opt -passes` takes them.
  std::string_view pipeline;
  std::span<const TemplateFile> headers;

  /// Not null for the user's code, which also sees the disk and the system's headers, and is not forcibly inlined. It
  /// receives the names of the host stubs of the source's CUDA kernels, in the order of the numbers that they pass to
  /// `cudaLaunchKernel`.
  std::vector<std::string>* user_stubs = nullptr;
  /// For the user's code. If that has a function `jute_run`, this receives whether it may write through each of its
  /// pointer parameters. False is proved by the optimiser. True may only mean that it lost track of the pointer.
  std::vector<bool>* user_writes = nullptr;
  /// The target whose system headers the user's code sees.
  std::string_view triple = {};

  bool is_user_code() const { return user_stubs != nullptr; }
};

/// Returns the address of a function that an object calls, or null if that function is not allowed.
using SymbolResolver = void* (*)(std::string_view name);

/// All functions are thread-safe. LLVM is built without exceptions, so they report failure by their result, and
/// its cause in `errors`.
struct LlvmApi {
  /// Returns the object file, or an empty string.
  std::string (*compile)(const CompileJob& job, std::string& errors);
};

struct LinkerApi {
  /// Links `object` into this process, never to be unloaded. Returns the address of its symbol `entry`, or null.
  /// `companion` is null, or what an earlier call returned: `object` then also sees the symbols of that call's object.
  void* (*link)(std::string_view object, std::string_view entry, SymbolResolver resolve, const void* companion,
                std::string& errors);
};

/// Each library exports its one struct under this name.
inline constexpr const char* kLlvmApiSymbol = "jute_llvm_api";

// The function behind LlvmApi::compile. Only libjute_llvm.so's own files use it.
std::string compile_with_clang(const CompileJob& job, std::string& errors);

}  // namespace jute::jit
