/// Turns the files of an operator that is a C++ class into kernels.
///
/// As in Jittor, the files are compiled in two ways. Without the macro JIT they define the class: its constructors,
/// `infer_shape`, `jit_prepare` and `grad`. With it they define `jit_run`, once for each key that `jit_prepare` writes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "jit/custom/code.h"

namespace jute::jit {

struct OperatorSource {
  struct File {
    /// Messages show its last part. Its folder is searched for headers. The file need not exist.
    std::filesystem::path path;
    std::string text;
  };

  /// "sparse_product" for the class SparseProductOp.
  std::string name;
  File header, source;
  /// Sources that are no operators, and are compiled along with this one.
  std::vector<File> helpers = {};
  /// Where the operator's own headers are.
  std::vector<std::filesystem::path> folders = {};
  /// Whether the header and the source are still to be put into the namespace `jittor`.
  bool is_bare = false;
  /// Compiler options for any source, and further ones for CUDA.
  std::vector<std::string> options = {}, cuda_options = {};
};

// Both kernels hold the text of the operator's files and of the headers beside them, and no path. Both throw
// ValueError, with the user's file and line.

/// Returns the kernel that answers an OperatorCall.
[[nodiscard]] CustomKernel class_kernel(const OperatorSource& op, Language language);

/// Returns the kernel that has `jit_run`, and is to be linked against that one. `key` defines macros, each as
/// "«NAME:value", which a "»" may end, or as "[NAME:value]". "=" may stand for the colon.
[[nodiscard]] CustomKernel run_kernel(const OperatorSource& op, Language language, std::string_view key, bool is_large);

}  // namespace jute::jit
