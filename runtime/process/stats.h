/// The counters that `jt.stats()` shows.
#pragma once

#include <atomic>
#include <cstdint>

namespace jute {

/// Running counters of the whole process. Tests assert structure through them.
struct Stats {
  // Guarded by the graph's lock.
  std::int64_t ops_recorded = 0;
  std::int64_t kernels_launched = 0;
  /// CUDA graphs, each of which stands for several of the kernels launched.
  std::int64_t graphs_launched = 0;
  /// Matmuls and convolutions that a vendor's library has run.
  std::int64_t library_calls = 0;
  /// The times that such a library had no way to solve a problem, or failed.
  std::int64_t library_refusals = 0;
  /// The times that a convolution copied a weight which outlives the sync into the layout that its kernel reads.
  std::int64_t weights_packed = 0;
  std::int64_t plans_built = 0;
  std::int64_t plans_reused = 0;
  std::int64_t live_nodes = 0;
  /// The nodes that some Var is a handle on.
  std::int64_t held_nodes = 0;
  /// Operators whose history is being kept for a gradient.
  std::int64_t history_length = 0;

  /// The calls that `jute.numpy` passed to NumPy because it lacks the function.
  std::atomic<std::int64_t> numpy_fallbacks = 0;
  std::atomic<std::int64_t> kernels_compiled = 0;
  /// Kernels that were loaded from the disk cache.
  std::atomic<std::int64_t> cache_hits = 0;
  /// Memory of tensors and intermediates, on the host and on devices, without what is cached.
  std::atomic<std::int64_t> live_bytes = 0;
  std::atomic<std::int64_t> peak_bytes = 0;
};

inline Stats& stats() {
  static constinit Stats counters;
  return counters;
}

}  // namespace jute
