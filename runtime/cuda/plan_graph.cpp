#include "runtime/cuda/plan_graph.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/process/stats.h"

namespace jute::cuda {
namespace {

/// Building a graph costs as much as several runs without one, and a loop's first steps are Programs of their own.
constexpr std::int64_t kFirstRunAsGraph = 3;

using OwnedGraph = std::unique_ptr<CUgraph_st, int (*)(Graph)>;

bool calls_library(const Launch& launch) { return std::holds_alternative<Launch::Library>(launch.work); }

/// Returns a graph of what a copy or a library call would queue.
OwnedGraph capture(const Launch& launch, std::span<const std::int64_t> words, void* workspace, Stream stream) {
  Graph graph = nullptr;
  // In the other modes, an allocation by the library, or by any other thread, would fail.
  driver().begin_capture(stream, kRelaxedCapture);
  try {
    if (const auto* library = std::get_if<Launch::Library>(&launch.work)) {
      library->choice->routine().launch(library->rank, words, workspace, stream);
    } else {
      queue_copy(words, stream);
    }
  } catch (...) {
    if (driver().end_capture.attempt(stream, &graph) == kSuccess) driver().destroy_graph.attempt(graph);
    throw;
  }
  driver().end_capture(stream, &graph);
  return {graph, driver().destroy_graph.attempt};
}

}  // namespace

PlanGraph::PlanGraph(const Device& device, std::vector<Launch> launches)
    : device_(device),
      launches_(std::move(launches)),
      library_calls_(std::ranges::count_if(launches_, calls_library)),
      run_to_build_at_(kFirstRunAsGraph),
      nodes_(launches_.size()) {}

PlanGraph::~PlanGraph() {
  if (!lost_to_fork()) drop();
}

bool PlanGraph::replay(std::span<const std::int64_t> words, void* workspace) {
  if (++runs_ < run_to_build_at_) return false;
  try {
    instance_ == nullptr ? build(words, workspace) : patch(words, workspace);
    driver().launch_graph(instance_, device_.stream());
  } catch (const std::exception&) {
    // If the fault is not the graph's, the plain launches meet it again and report it.
    drop();
    run_to_build_at_ = 2 * runs_;
    return false;
  }
  words_.assign(words.begin(), words.end());
  workspace_ = workspace;
  ++stats().graphs_launched;
  stats().library_calls += library_calls_;
  return true;
}

void PlanGraph::build(std::span<const std::int64_t> words, void* workspace) {
  driver().create_graph(&graph_, 0);
  for (std::size_t k = 0; k < launches_.size(); ++k) {
    const Launch& launch = launches_[k];
    const std::span<const GraphNode> before = k == 0 ? std::span<GraphNode>() : std::span(nodes_).subspan(k - 1, 1);
    if (const auto* kernel = std::get_if<Launch::Kernel>(&launch.work)) {
      with_words(**kernel, launch.words_in(words), [&](const KernelLaunch& whole) {
        driver().add_kernel_node(&nodes_[k], graph_, before.data(), before.size(), &whole);
      });
    } else {
      const OwnedGraph child = capture(launch, launch.words_in(words), workspace, device_.capture_stream());
      driver().add_child_node(&nodes_[k], graph_, before.data(), before.size(), child.get());
    }
  }
  driver().instantiate_graph(&instance_, graph_, 0);
}

void PlanGraph::patch(std::span<const std::int64_t> words, void* workspace) {
  for (std::size_t k = 0; k < launches_.size(); ++k) {
    const Launch& launch = launches_[k];
    const std::span<const std::int64_t> now = launch.words_in(words);
    const auto* library = std::get_if<Launch::Library>(&launch.work);
    const bool has_new_workspace =
        library != nullptr && library->choice->workspace_bytes() > 0 && workspace != workspace_;
    if (!has_new_workspace && std::ranges::equal(now, launch.words_in(words_))) continue;
    if (const auto* kernel = std::get_if<Launch::Kernel>(&launch.work)) {
      with_words(**kernel, now,
                 [&](const KernelLaunch& whole) { driver().patch_kernel_node(instance_, nodes_[k], &whole); });
    } else {
      driver().patch_child_node(instance_, nodes_[k], capture(launch, now, workspace, device_.capture_stream()).get());
    }
  }
}

void PlanGraph::drop() {
  // The driver keeps what a queued replay needs.
  if (instance_ != nullptr) driver().destroy_graph_exec.attempt(std::exchange(instance_, nullptr));
  if (graph_ != nullptr) driver().destroy_graph.attempt(std::exchange(graph_, nullptr));
}

}  // namespace jute::cuda
