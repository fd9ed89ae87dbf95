/// Turns the arguments of `jt.code`, written in Jittor's macro language, into a whole source.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jit/ir/dtype.h"

namespace jute::jit {

enum class Language : std::uint8_t { cpp, cuda };

/// All that decides the source of a user's kernel. Sizes are not part of it: they are arguments.
struct CustomKernel {
  struct Operand {
    Dtype dtype;
    int rank;
  };

  /// What `body` is: the statements of a `jt.code`, or a whole file from jit/custom/operator_source.h. Such a file has
  /// no header, operands or aliases, and its macros have been expanded.
  enum class Form : std::uint8_t { statements, operator_class, operator_run };

  Language language = Language::cpp;
  Form form = Form::statements;
  std::string header, body;
  /// The body's name in error messages: "cpu_src", "cuda_grad_src[1]".
  std::string body_name;
  std::vector<Operand> inputs, outputs;
  /// Other names for operands, such as "dout" for "in2".
  std::vector<std::pair<std::string, std::string>> aliases;
  /// Whether `index_t` needs 64 bits.
  bool is_large = false;
  /// Whether an output may share memory with an input.
  bool may_overlap = false;
  /// Compiler options. Only -I, -isystem, -D and -U have an effect.
  std::vector<std::string> options;
};

/// Returns the source for `code_compiler`, which is the same for every target. It reads the user's own headers, so that
/// the source changes when they do. Throws ValueError for a mistake in a macro, and for what jute lacks: Thrust and
/// CUB.
[[nodiscard]] std::string source_of(const CustomKernel& code);

}  // namespace jute::jit
