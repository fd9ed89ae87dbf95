/// The file of an exported function: its Routines, its weights and its kernels.
///
/// It is a bundle (cache/bundle.h) whose first blob is JSON, laid out in docs/deploying.md. Every later release must
/// read it, under the same rules as a manifest.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/blob_store.h"
#include "jit/plan/routine.h"

namespace jute::jit {

struct FunctionFile {
  /// The shape may have no axes.
  struct Type {
    Dtype dtype;
    Shape shape;
  };

  /// A weight, or the first value of some state.
  struct Tensor {
    Type type;
    std::string_view bytes;
  };

  /// The function for one set of argument shapes.
  struct Variant {
    std::vector<Type> arguments, results;
    /// Positions in `tensors`. The Routine's inputs are the arguments and then `reads`, and its outputs are the results
    /// and then the new values of `writes`.
    std::vector<int> reads, writes;
    Routine routine;
    /// What the front end needs besides, such as how the results nest.
    std::string note;
  };

  using Kernels = std::map<cache::Key, std::string_view>;

  std::vector<Tensor> tensors;
  std::vector<Variant> variants;
  bool use_tensorcore = false;
  /// By the target's name, and then by the key that the cache would give them.
  std::map<std::string, Kernels> kernels;
  /// These keep all the bytes alive.
  std::vector<std::shared_ptr<const void>> owners;
};

/// "(float32[1, 3], int32[1])".
std::string to_string(std::span<const FunctionFile::Type> types);

/// Maps the file, and checks all of it. Throws ValueError, which names the file and the cause, or cache::FileError.
FunctionFile read_function(const std::filesystem::path& path);
/// The part of that which follows the checksums.
FunctionFile function_in(std::span<const std::string_view> blobs);

/// Replaces `path` atomically. Equal bytes are stored once.
void write_function(const std::filesystem::path& path, const FunctionFile& file);

}  // namespace jute::jit
