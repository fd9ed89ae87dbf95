/// Which of a library's algorithms solves a problem. Everything here needs the graph's lock and a DeviceScope.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cache/blob_store.h"
#include "runtime/cuda/libraries/routine.h"

namespace jute::cuda {

/// A routine, and the rank of the algorithm that it runs.
///
/// A library's first advice is often not its fastest. So the first launch of a large problem times the first few
/// algorithms, and the winner is kept in the cache on disk. An algorithm that fails gives way to another.
class AlgorithmChoice {
 public:
  /// Throws a Refusal if `routine` has no algorithm.
  AlgorithmChoice(Device& device, std::unique_ptr<LibraryRoutine> routine, const jit::LibraryProblem& problem,
                  int alignment);

  LibraryRoutine& routine() const { return *routine_; }
  std::size_t rank() const { return rank_; }
  std::size_t workspace_bytes() const { return workspace_bytes_[rank_]; }

  /// Queues the work on the device's stream. Returns false if no algorithm could do it.
  bool launch(std::span<const std::int64_t> words, std::span<char> workspace);

 private:
  bool has_rank(std::size_t rank);
  void queue(std::size_t rank, std::span<const std::int64_t> words, std::span<char> workspace, int times = 1) const;
  bool queue_another(std::span<const std::int64_t> words, std::span<char> workspace);
  float milliseconds_of(std::size_t rank, std::span<const std::int64_t> words, std::span<char> workspace) const;
  void choose_fastest(const cache::Key& key, std::span<const std::int64_t> words, std::span<char> workspace);

  Device& device_;
  std::unique_ptr<LibraryRoutine> routine_;
  /// Of each algorithm that is ready.
  std::vector<std::size_t> workspace_bytes_;
  std::size_t rank_ = 0;
  /// The key for the choice on disk, while the algorithms are still to be timed.
  std::optional<cache::Key> untimed_;
};

/// Counts a library's refusal. If it is a failure, and not just a problem that the library does not support, it also
/// warns once.
void note_refusal(const std::exception& refusal);

}  // namespace jute::cuda
