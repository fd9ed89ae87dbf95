/// Launches consecutive kernels of a Plan, one by one or as a CUDA graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "jit/plan/plan.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {

/// Kernels that run one after the other, again and again, each with its part of a Plan's argument words.
///
/// A long chain that recurs becomes a CUDA graph, which is launched for about the price of one kernel. A graph holds
/// a copy of every parameter, so each replay first patches the kernels whose words differ from the last replay's.
/// That affects no replay that is already queued.
class LaunchChain {
 public:
  explicit LaunchChain(const Device& device) : device_(device) {}
  ~LaunchChain();
  LaunchChain(const LaunchChain&) = delete;
  LaunchChain& operator=(const LaunchChain&) = delete;

  void add(Function function, const jit::BlockGrid& grid, std::size_t first_word, std::size_t word_count);

  /// Needs a current context.
  void run(const std::int64_t* words);

 private:
  struct Link {
    KernelLaunch launch;
    std::size_t first_word;
    /// The argument words that the graph's node holds.
    std::vector<std::int64_t> words;
    GraphNode node = nullptr;
  };

  void build_graph(const std::int64_t* words);
  void patch_graph(const std::int64_t* words);
  void drop_graph();

  const Device& device_;
  std::vector<Link> links_;
  std::int64_t runs_ = 0;
  Graph graph_ = nullptr;
  GraphExec instance_ = nullptr;
};

}  // namespace jute::cuda
