#include "runtime/cuda/plan_graph.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/process/stats.h"

namespace jute::cuda {
namespace {

/// Building a graph costs as much as several runs without one, and a loop's first steps are Programs of their own.
constexpr std::int64_t kFirstRunAsGraph = 3;
constexpr std::size_t kMostInstances = 2;
/// A replay that would capture more than this gets an instance of its own, if there is room for one.
constexpr std::int64_t kFewCaptures = 4;

/// The driver keeps what a queued replay needs.
struct Destroy {
  void operator()(Graph graph) const {
    if (!lost_to_fork()) driver().destroy_graph.attempt(graph);
  }
  void operator()(GraphExec instance) const {
    if (!lost_to_fork()) driver().destroy_graph_exec.attempt(instance);
  }
};
using OwnedGraph = std::unique_ptr<CUgraph_st, Destroy>;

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
    if (driver().end_capture.attempt(stream, &graph) == kSuccess) Destroy()(graph);
    throw;
  }
  driver().end_capture(stream, &graph);
  return OwnedGraph(graph);
}

}  // namespace

/// A graph that is ready to launch, with the arguments that it holds.
class PlanGraph::Instance {
 public:
  Instance(std::span<const Launch> launches, Stream capture_stream, std::span<const std::int64_t> words,
           void* workspace)
      : launches_(launches),
        capture_stream_(capture_stream),
        nodes_(launches.size()),
        words_(words.begin(), words.end()),
        workspace_(workspace) {
    Graph graph = nullptr;
    driver().create_graph(&graph, 0);
    graph_.reset(graph);
    for (std::size_t k = 0; k < launches.size(); ++k) add_node(k);
    GraphExec instance = nullptr;
    driver().instantiate_graph(&instance, graph, 0);
    instance_.reset(instance);
  }

  GraphExec handle() const { return instance_.get(); }

  std::int64_t captures_to_patch(std::span<const std::int64_t> words, void* workspace) const {
    return std::ranges::count_if(
        launches_, [&](const Launch& launch) { return calls_library(launch) && is_stale(launch, words, workspace); });
  }

  void patch(std::span<const std::int64_t> words, void* workspace) {
    for (std::size_t k = 0; k < launches_.size(); ++k) {
      const Launch& launch = launches_[k];
      if (!is_stale(launch, words, workspace)) continue;
      if (const auto* kernel = std::get_if<Launch::Kernel>(&launch.work)) {
        with_words(**kernel, launch.words_in(words),
                   [&](const KernelLaunch& whole) { driver().patch_kernel_node(handle(), nodes_[k], &whole); });
      } else {
        const OwnedGraph child = capture(launch, launch.words_in(words), workspace, capture_stream_);
        driver().patch_child_node(handle(), nodes_[k], child.get());
      }
    }
    std::ranges::copy(words, words_.begin());
    workspace_ = workspace;
  }

 private:
  void add_node(std::size_t k) {
    const Launch& launch = launches_[k];
    const std::span<const GraphNode> before = k == 0 ? std::span<GraphNode>() : std::span(nodes_).subspan(k - 1, 1);
    if (const auto* kernel = std::get_if<Launch::Kernel>(&launch.work)) {
      with_words(**kernel, launch.words_in(words_), [&](const KernelLaunch& whole) {
        driver().add_kernel_node(&nodes_[k], graph_.get(), before.data(), before.size(), &whole);
      });
    } else {
      const OwnedGraph child = capture(launch, launch.words_in(words_), workspace_, capture_stream_);
      driver().add_child_node(&nodes_[k], graph_.get(), before.data(), before.size(), child.get());
    }
  }

  bool is_stale(const Launch& launch, std::span<const std::int64_t> words, void* workspace) const {
    const auto* library = std::get_if<Launch::Library>(&launch.work);
    if (library != nullptr && library->choice->workspace_bytes() > 0 && workspace != workspace_) return true;
    return !std::ranges::equal(launch.words_in(words), launch.words_in(words_));
  }

  std::span<const Launch> launches_;
  Stream capture_stream_;
  OwnedGraph graph_;
  std::unique_ptr<CUgraphExec_st, Destroy> instance_;
  std::vector<GraphNode> nodes_;
  std::vector<std::int64_t> words_;
  void* workspace_;
};

PlanGraph::PlanGraph(const Device& device, std::vector<Launch> launches)
    : device_(device),
      launches_(std::move(launches)),
      library_calls_(std::ranges::count_if(launches_, calls_library)),
      run_to_build_at_(kFirstRunAsGraph) {}

PlanGraph::~PlanGraph() = default;

bool PlanGraph::replay(std::span<const std::int64_t> words, void* workspace) {
  if (++runs_ < run_to_build_at_) return false;
  const auto captures = [&](const auto& instance) { return instance->captures_to_patch(words, workspace); };
  const auto nearest = std::ranges::min_element(instances_, {}, captures);
  try {
    if (instances_.empty() || (instances_.size() < kMostInstances && captures(*nearest) > kFewCaptures)) {
      instances_.push_back(std::make_unique<Instance>(launches_, device_.capture_stream(), words, workspace));
    } else {
      (*nearest)->patch(words, workspace);
      std::rotate(nearest, nearest + 1, instances_.end());
    }
    driver().launch_graph(instances_.back()->handle(), device_.stream());
  } catch (const std::exception&) {
    // If the fault is not the graph's, the plain launches meet it again and report it.
    instances_.clear();
    run_to_build_at_ = 2 * runs_;
    return false;
  }
  ++stats().graphs_launched;
  stats().library_calls += library_calls_;
  return true;
}

}  // namespace jute::cuda
