/// Turns a Plan's Arguments into the 64-bit words that its kernels are called with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/plan/fault.h"
#include "jit/plan/plan.h"
#include "runtime/device/executable.h"
#include "runtime/device/packed_weights.h"
#include "runtime/device/storage.h"

namespace jute {

/// The arguments of all of a Plan's kernels, laid out so that a replay only adds addresses and scalars.
class ArgumentTable {
 public:
  /// Returns the position of the weight that `step` packs, if it packs one. Argument::Base::packed stands for that from
  /// now on, so call this before adding the Step's arguments.
  std::optional<std::size_t> add_packing(const jit::Step& step);

  /// Appends `arguments`, and returns the position of their first word. `epilogue` is what Argument::Base::kernel
  /// stands for.
  std::size_t add(std::span<const jit::Argument> arguments, const void* epilogue = nullptr);

  /// The checked indices of the Plan. A run needs one abi::Fault for each, in this order.
  const std::vector<ValueId>& checked_indices() const { return checked_indices_; }

  const std::vector<WeightToPack>& weights_to_pack() const { return weights_to_pack_; }

  /// Gives all the words of one run.
  std::vector<std::int64_t> fill(std::span<const std::shared_ptr<Storage>> memory,
                                 std::span<const std::int64_t> arguments, const void* arena,
                                 const PackedWeights& packed, std::span<abi::Fault> reports) const;

 private:
  /// Adds `factor` times an address or a scalar, which is known only at run time, to one word.
  struct Patch {
    std::size_t word;
    int source;
    std::int64_t factor;
  };

  std::vector<std::int64_t> words_;
  std::vector<Patch> by_value_, by_argument_, by_arena_, by_packing_, by_fault_;
  std::vector<ValueId> checked_indices_;
  std::vector<WeightToPack> weights_to_pack_;
};

/// Reads the `reports` that kernels have written, one for each of `checked_indices`.
std::vector<IndexFault> faults_in(std::span<const abi::Fault> reports, std::span<const ValueId> checked_indices);

}  // namespace jute
