#include "runtime/cuda/launch_chain.h"

#include <algorithm>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/process/stats.h"

namespace jute::cuda {
namespace {

constexpr std::size_t kLeastGraphSize = 4;
/// Building a graph costs as much as several runs without one, and a loop's first steps are Programs of their own.
constexpr std::int64_t kRunsBeforeGraph = 2;

Dim3 dim3_of(const auto& counts) {
  ensure(std::ranges::all_of(counts, [](auto count) { return count > 0 && std::in_range<int>(count); }),
         "a launch's counts fit the driver's");
  return {static_cast<unsigned>(counts[0]), static_cast<unsigned>(counts[1]), static_cast<unsigned>(counts[2])};
}

/// Calls `use` with `launch`, whose one parameter is then `words`.
void with_words(KernelLaunch launch, const std::int64_t* words, auto use) {
  void* parameter = const_cast<std::int64_t*>(words);
  launch.parameters = &parameter;
  use(launch);
}

}  // namespace

LaunchChain::~LaunchChain() {
  if (!lost_to_fork()) drop_graph();
}

void LaunchChain::add(Function function, const jit::BlockGrid& grid, std::size_t first_word, std::size_t word_count) {
  const KernelLaunch launch{function, dim3_of(grid.blocks), dim3_of(grid.threads),
                            static_cast<unsigned>(grid.shared_bytes)};
  links_.push_back({launch, first_word, std::vector<std::int64_t>(word_count)});
}

void LaunchChain::run(const std::int64_t* words) {
  if (instance_ != nullptr) {
    patch_graph(words);
  } else if (links_.size() >= kLeastGraphSize && runs_++ == kRunsBeforeGraph) {
    try {
      build_graph(words);
    } catch (const MemoryError&) {
      drop_graph();  // Part of the Plan may be queued already, and the rest must follow.
    }
  }
  if (instance_ != nullptr) {
    driver().launch_graph(instance_, device_.stream());
    ++stats().graphs_launched;
    return;
  }
  for (const Link& link : links_) {
    with_words(link.launch, words + link.first_word, [&](const KernelLaunch& launch) { device_.launch(launch); });
  }
}

void LaunchChain::build_graph(const std::int64_t* words) {
  driver().create_graph(&graph_, 0);
  const GraphNode* before = nullptr;
  for (Link& link : links_) {
    std::copy_n(words + link.first_word, link.words.size(), link.words.begin());
    with_words(link.launch, link.words.data(), [&](const KernelLaunch& launch) {
      driver().add_kernel_node(&link.node, graph_, before, before != nullptr ? 1 : 0, &launch);
    });
    before = &link.node;
  }
  driver().instantiate_graph(&instance_, graph_, 0);
}

void LaunchChain::patch_graph(const std::int64_t* words) {
  for (Link& link : links_) {
    const std::int64_t* now = words + link.first_word;
    if (std::equal(link.words.begin(), link.words.end(), now)) continue;
    with_words(link.launch, now,
               [&](const KernelLaunch& launch) { driver().patch_kernel_node(instance_, link.node, &launch); });
    std::copy_n(now, link.words.size(), link.words.begin());
  }
}

void LaunchChain::drop_graph() {
  // The driver keeps what a queued replay needs.
  if (instance_ != nullptr) driver().destroy_graph_exec.attempt(std::exchange(instance_, nullptr));
  if (graph_ != nullptr) driver().destroy_graph.attempt(std::exchange(graph_, nullptr));
}

}  // namespace jute::cuda
