/// Keeps a weight's packed copy with the weight, so that a Plan need not pack it at every run. See jit::Packing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cache/blob_store.h"
#include "jit/plan/plan.h"
#include "runtime/device/storage.h"

namespace jute {

/// One layout of one weight.
struct PackedForm;

/// A Step's Packing, as the runtime needs it.
struct WeightToPack {
  WeightToPack(const jit::Packing& packing, const jit::Call& call);

  ValueId weight;
  /// A hash of the Call that packs.
  cache::Key layout;
  /// None if the kernel can pack as it goes. A copy then gains little for its memory, so only a frozen weight gets one.
  std::optional<std::int64_t> arena_offset;
  std::int64_t bytes;
};

/// Where one run of a Plan has its packed weights. Only `addresses` and `needs_packing` need no
/// lock.
///
/// A copy is kept from the third time that it is made, so the weights of a training step, which are packed twice and
/// then change, cost no memory. Memory that someone else may write is always packed anew.
class PackedWeights {
 public:
  PackedWeights(std::span<const WeightToPack> weights, std::span<const std::shared_ptr<Storage>> memory, char* arena);

  /// By the position in `weights`.
  std::span<char* const> addresses() const { return addresses_; }
  bool needs_packing(std::size_t position) const;
  /// Whether this run makes a copy that later runs will use. It is then unlike those before and after it.
  bool fills_a_copy() const;

  /// Says that the packing Calls have run, or are queued, and counts them.
  void commit() const;

 private:
  std::vector<char*> addresses_;
  /// Null for a weight whose copy is not kept.
  std::vector<std::shared_ptr<PackedForm>> forms_;
};

/// Returns the `packed_forms` for a weight that is to be kept in every layout that saves time, whatever the memory.
std::shared_ptr<PackedForms> frozen_forms();

/// Frees all the kept copies, and returns whether there were any. Those of a Plan that is running go when it ends.
bool drop_packed_weights();

}  // namespace jute
