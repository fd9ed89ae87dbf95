/// Replays a whole Plan as one CUDA graph, which is launched for about the price of one kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/cuda/launch.h"

namespace jute::cuda {

/// Launches that run one after the other, again and again. Use it under the graph's lock and a DeviceScope.
///
/// A graph holds a copy of every argument, so each replay first patches the nodes whose words have changed. That
/// affects no replay that is already queued. A library's arguments are hidden in its own kernels' parameters. So its
/// call is captured into a child graph, and is captured again to patch it. That costs more than the call itself, and
/// many loops take turns with two sets of addresses. So there may be a second instance of the graph.
class PlanGraph {
 public:
  PlanGraph(const Device& device, std::vector<Launch> launches);
  ~PlanGraph();
  PlanGraph(const PlanGraph&) = delete;
  PlanGraph& operator=(const PlanGraph&) = delete;

  const std::vector<Launch>& launches() const { return launches_; }

  /// Queues the graph. Returns false, with nothing queued, if the launches have not recurred often enough to be worth a
  /// graph, or if the driver or a library refuses it.
  bool replay(std::span<const std::int64_t> words, void* workspace);

 private:
  class Instance;

  const Device& device_;
  std::vector<Launch> launches_;
  std::int64_t library_calls_, runs_ = 0, run_to_build_at_;
  /// The one that ran last is last.
  std::vector<std::unique_ptr<Instance>> instances_;
};

}  // namespace jute::cuda
