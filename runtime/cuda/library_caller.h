/// Where a Plan meets cuBLASLt and cuDNN. Everything here needs the graph's lock and a DeviceScope.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "jit/plan/library_problem.h"
#include "runtime/cuda/libraries/algorithm_choice.h"

namespace jute::cuda {

/// Whether the library for `problem` is installed, and may be used.
bool has_library_for(const jit::LibraryProblem& problem);

/// One LibraryCall of a Plan. A library chooses its kernels by the alignment of their addresses, and only a run knows
/// those, since a slice's offset is an argument.
class LibraryCaller {
 public:
  explicit LibraryCaller(std::shared_ptr<const jit::LibraryProblem> problem) : problem_(std::move(problem)) {}

  /// Returns null if the library cannot take these `words`. The choice lives as long as this.
  AlgorithmChoice* choice_for(Device& device, std::span<const std::int64_t> words);

 private:
  std::shared_ptr<const jit::LibraryProblem> problem_;
  std::map<int, std::shared_ptr<AlgorithmChoice>> by_alignment_;
};

}  // namespace jute::cuda
