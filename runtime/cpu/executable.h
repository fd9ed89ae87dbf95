/// Runs a Plan on the thread pool.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/cpu/abi.h"
#include "jit/cpu/target.h"
#include "jit/plan/plan.h"
#include "runtime/device/argument_table.h"
#include "runtime/device/device.h"

namespace jute::cpu {

class Executable final : public jute::Executable {
 public:
  /// Compiles the kernels that are in no cache.
  Executable(jit::Plan plan, const jit::CpuTarget& target, const Device& device);

  RunResult run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) override;
  std::unique_ptr<jute::Run> prepare(std::span<std::shared_ptr<Storage>> memory,
                                     std::span<const std::int64_t> arguments) override;

 private:
  struct Call {
    abi::Kernel kernel;
    std::size_t first_word;
    jit::Grid grid;
    /// The number of tiles of this Call and of the Calls before it in its Batch.
    std::int64_t tiles_end;
  };
  /// Calls whose tiles are shared out together.
  struct Batch {
    std::vector<Call> calls;
    std::int64_t work = 0;
    bool is_interruptible = false;
    /// The position of the weight that this packs, if that is all it does.
    std::optional<std::size_t> packing;
  };
  struct Step {
    /// The position of three words: the source, the destination and the byte count.
    std::optional<std::size_t> copy;
    /// The position of two words: the address and the byte count.
    std::optional<std::size_t> zeroing;
    std::vector<Batch> batches;
    /// Each with the position of two words: the addresses of the partial results and of the result.
    std::vector<std::pair<jit::PartialReduction, std::size_t>> reductions;
  };

  class InterruptWatch;
  class Run;

  void run(const Batch& batch, const abi::Word* words, char* scratch, InterruptWatch& watch) const;

  const Device& device_;
  std::vector<Step> steps_;
  std::vector<jit::Output> outputs_;
  ArgumentTable words_;
  std::int64_t arena_bytes_;
  std::int64_t scratch_bytes_ = 0;
  int threads_ = 1;
  /// Whether any Batch is worth a core of its own.
  bool is_large_ = false;
};

}  // namespace jute::cpu
