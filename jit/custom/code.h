/// The user's own kernels, from Jittor's macro language to a whole source.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jit/ir/dtype.h"

namespace jute::jit {

enum class Language : std::uint8_t { cpp, cuda };

/// All that decides a kernel's source. Sizes are arguments.
struct CustomKernel {
  struct Operand {
    Dtype dtype;
    int rank;
  };

  Language language = Language::cpp;
  std::string header, body;
  /// What messages call the body: "cpu_src", "cuda_grad_src[1]".
  std::string body_name;
  std::vector<Operand> inputs, outputs;
  /// Second names, such as "dout" for "in2".
  std::vector<std::pair<std::string, std::string>> aliases;
  /// Whether `index_t` needs 64 bits.
  bool is_large = false;
  /// Whether an output may be an input too.
  bool may_overlap = false;
  /// A compiler's arguments. Only -I, -D and -U have an effect.
  std::vector<std::string> options;
};

/// A source for `code_compiler`, the same for every target. It changes with the user's own headers, which are read.
/// Throws ValueError for a mistake in a macro, and for what jute lacks: Thrust, and Jittor's internal headers.
[[nodiscard]] std::string source_of(const CustomKernel& code);

}  // namespace jute::jit
