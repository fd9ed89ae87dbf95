/// Runs a function that `jt.export` has written. It needs no compiler and no cache.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/tensor.h"
#include "runtime/graph/var.h"

namespace jute {

/// A copy shares the weights and the state. Any number of threads may call it at once; calls of a function with state
/// take turns.
class Function {
 public:
  /// The types of the tensors, for one of the examples that the function was exported with.
  struct Signature {
    std::vector<TensorType> arguments, results;
    /// What the front end that exported the function keeps for itself.
    std::string note;
  };
  const std::vector<Signature>& signatures() const;

  /// Takes the tensors among the arguments, in order, and returns those among the results, computed and stopped. Throws
  /// ValueError if they fit no Signature, and IndexError for an index out of range. The state is then unchanged.
  std::vector<Var> operator()(std::span<const Var> arguments) const;
  std::vector<Var> operator()(std::initializer_list<Var> arguments) const { return (*this)(std::span(arguments)); }
  /// The same for one of the `signatures`, since several may have equal types.
  std::vector<Var> call(std::size_t signature, std::span<const Var> arguments) const;

  /// Gives the state the values that it was exported with.
  void reset() const;

 private:
  friend Function load_function(const std::filesystem::path& path);
  class Loaded;

  explicit Function(std::shared_ptr<Loaded> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<Loaded> loaded_;
};

/// Maps the file at `path`, which holds machine code and so must come from someone you trust. Throws ValueError if it
/// is damaged or has no target that the current device runs, and std::system_error if it cannot be read.
Function load_function(const std::filesystem::path& path);

}  // namespace jute
