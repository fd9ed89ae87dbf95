/// Queues a Plan on a GPU's stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "jit/plan/plan.h"
#include "runtime/cuda/library_caller.h"
#include "runtime/cuda/plan_graph.h"
#include "runtime/device/argument_table.h"

namespace jute::cuda {

/// Not all of a Plan's work runs each time: a library stands in for some kernels, and a weight may be packed already.
/// So each run first finds its route through the work. A kernel is compiled when it first lies on one.
class Executable final : public jute::Executable {
 public:
  Executable(jit::Plan plan, Device& device);

  RunResult run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) override;

 private:
  struct Kernel {
    /// Loading the kernel empties this, and gives `launch` its function.
    std::string source;
    std::int64_t compile_cost;
    KernelLaunch launch;
    /// The position of the weight that this packs, if that is all it does.
    std::optional<std::size_t> packing;
  };
  struct Library {
    LibraryCaller caller;
    /// Where the route goes on if the library refuses.
    std::size_t otherwise;
  };
  struct Work {
    std::variant<Kernel, Launch::Copy, Library> kind;
    std::size_t first_word, word_count;
    /// Where the route goes on after this.
    std::size_t next;
  };
  struct Route {
    std::vector<Launch> launches;
    /// Of each launch's Work.
    std::vector<std::size_t> positions;
  };
  /// What one run has that another may not.
  struct Run {
    std::span<const std::int64_t> words;
    const PackedWeights& packed;
    std::span<char> workspace;
  };

  void add(jit::Step& step);
  void add(decltype(Work::kind) kind, std::span<const jit::Argument> arguments);
  void add(jit::Call& call, std::optional<std::size_t> packing = std::nullopt);
  Route route_between(std::size_t start, std::size_t end, const Run& run);
  void load(std::span<Kernel* const> kernels) const;
  bool replay_as_graph(const Route& route, const Run& run);
  void queue(Route route, std::size_t end, const Run& run);

  Device& device_;
  std::vector<Work> work_;
  /// The position after each Step's work.
  std::vector<std::size_t> step_ends_;
  std::vector<jit::Output> outputs_;
  ArgumentTable words_;
  std::size_t arena_bytes_;
  /// Of the latest routes, the last one first.
  std::list<PlanGraph> graphs_;
};

}  // namespace jute::cuda
