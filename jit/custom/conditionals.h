/// The macros by which Jittor's source tells how it is being compiled, and the branches of #if that they decide.
#pragma once

#include <string>
#include <string_view>

namespace jute::jit {

/// Decides JIT, JIT_cpu, JIT_cuda, HAS_CUDA and IS_CUDA.
struct CompileMode {
  /// False only for the part of an operator class that makes its outputs.
  bool is_jit = true;
  bool is_cuda = false;
};

/// Returns a #define for each of those macros that holds.
std::string definitions_of(CompileMode mode);

/// Returns `source` with empty lines in place of the branches that `mode` rules out, so that nothing in them is
/// expanded, included or refused. It understands a condition that is one such macro, 0 or 1, with `defined` and "!".
std::string without_dead_branches(std::string_view source, CompileMode mode);

}  // namespace jute::jit
