#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/cpu/abi.h"
#include "jit/cpu/target.h"
#include "jit/plan/plan.h"
#include "runtime/device/argument_table.h"
#include "runtime/device/storage.h"

namespace jute {

/// A Plan with its kernels loaded, laid out so that a replay only fills in addresses and scalars.
class Executable {
 public:
  /// An index that was out of range at the checked index `value`.
  struct Fault {
    ValueId value;
    std::int64_t index, size;
  };

  /// Compiles what is in no cache.
  Executable(jit::Plan plan, const jit::CpuTarget& target);

  /// `memory` has an entry for each value of the Program. It comes with the buffers', and is given the outputs'.
  /// All memory is taken before the first kernel runs, so if that throws, no buffer has been overwritten. Nor has one
  /// if it throws Interrupted.
  std::vector<Fault> run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) const;

 private:
  struct Call {
    abi::Kernel kernel;
    std::size_t first_word;
    jit::Grid grid;
    /// The number of tiles of this Call and those before it in its Batch.
    std::int64_t tiles_end;
  };
  /// Calls whose tiles are shared out together.
  struct Batch {
    std::vector<Call> calls;
    std::int64_t work = 0;
    bool is_interruptible = false;
  };
  struct Step {
    /// The words of the two addresses, and the bytes.
    std::optional<std::size_t> copy;
    /// The words of the address and the bytes.
    std::optional<std::size_t> zeroing;
    std::vector<Batch> batches;
    /// Each with the first word of its two addresses.
    std::vector<std::pair<jit::PartialReduction, std::size_t>> folds;
  };

  class InterruptWatch;

  void run(const Batch& batch, const abi::Word* words, char* scratch, InterruptWatch& watch) const;

  std::vector<Step> steps_;
  std::vector<jit::Output> outputs_;
  WordTable words_;
  std::int64_t arena_bytes_;
  std::int64_t scratch_bytes_ = 0;
  int threads_ = 1;
};

}  // namespace jute
