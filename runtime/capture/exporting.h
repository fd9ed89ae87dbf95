/// Makes the file of an exported function from Traces.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/tensor.h"
#include "runtime/graph/trace.h"

namespace jute {

/// The call of a function on one example.
struct ExampleCall {
  /// Its inputs are the arguments and then `reads`. Its outputs are the results and then the new values of `writes`.
  const Trace* trace;
  std::vector<TensorType> arguments;
  /// Positions among the stored tensors.
  std::vector<int> reads, writes;
  /// Kept for the front end.
  std::string note;
};

/// Writes a file with a variant for each of `calls`, the `stored` tensors that they need, and kernels for `targets`.
/// Without any, those are the levels of this machine's architecture. Throws ValueError for a call with an opaque node.
void export_function(const std::filesystem::path& path, std::span<const ExampleCall> calls, std::span<const Var> stored,
                     std::vector<std::string> targets);

/// Compiles the kernels of the function at `path` for `targets`, in place of any that it has for them.
void add_targets(const std::filesystem::path& path, std::span<const std::string> targets);

}  // namespace jute
