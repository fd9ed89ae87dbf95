/// Queues a Plan on a GPU's stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "jit/plan/plan.h"
#include "runtime/cuda/launch_chain.h"
#include "runtime/cuda/library_routine.h"
#include "runtime/device/argument_table.h"

namespace jute::cuda {

class Executable final : public jute::Executable {
 public:
  /// Compiles the kernels that are in no cache, except those that a library stands in for.
  Executable(jit::Plan plan, Device& device);

  RunResult run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) override;

 private:
  /// A Call whose arguments are in the table.
  struct Kernel {
    std::string source;
    std::int64_t compile_cost;
    jit::BlockGrid grid;
    std::size_t first_word, word_count;
  };
  /// Consecutive generated kernels. Loading them empties `unloaded` and makes the `chain`.
  struct Kernels {
    std::vector<Kernel> unloaded;
    std::unique_ptr<LaunchChain> chain;
  };
  struct Copy {
    /// The position of three words: the source, the destination and the byte count.
    std::size_t first_word;
  };
  struct Library {
    std::unique_ptr<LibraryRoutine> routine;
    std::size_t first_word, word_count;
    /// These are loaded only if the routine declines a launch.
    Kernels fallback;
  };
  /// Tells the step timer that a Step has ended. Only a Plan that is loaded while the timer is on has these.
  struct StepEnd {};

  void add(jit::Step& step);
  Kernel kernel_of(jit::Call& call);
  void load(std::span<Kernels* const> runs) const;
  void run(Library& library, const std::int64_t* words, void* workspace) const;

  Device& device_;
  std::vector<std::variant<Kernels, Copy, Library, StepEnd>> work_;
  std::vector<jit::Output> outputs_;
  ArgumentTable words_;
  std::size_t arena_bytes_, workspace_bytes_ = 0;
  std::int64_t steps_;
};

}  // namespace jute::cuda
