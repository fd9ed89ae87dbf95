/// How a GPU's kernels report indices that are out of range.
#pragma once

#include <span>
#include <vector>

#include "jit/plan/fault.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {

/// The reports of one run. Kernels write them straight into pinned host memory, so a run without a fault costs one
/// event and no copy.
class FaultReports final : public jute::FaultReports {
 public:
  FaultReports(const Device& device, std::vector<ValueId> checked_indices);
  /// No queued kernel may still use the slots.
  ~FaultReports() override;
  FaultReports(const FaultReports&) = delete;
  FaultReports& operator=(const FaultReports&) = delete;

  /// Where kernels report: one zeroed slot for each checked index.
  std::span<abi::Fault> slots() const { return {buffer_.slots, checked_indices_.size()}; }
  /// Call this once every kernel that may report is queued.
  void close() const;

  bool have_arrived() const override;
  std::vector<IndexFault> faults() const override;

  /// The part that is pooled, because pinning memory is slow.
  struct Buffer {
    abi::Fault* slots = nullptr;
    Event arrival = nullptr;
  };

 private:
  const Device& device_;
  std::vector<ValueId> checked_indices_;
  Buffer buffer_;
};

}  // namespace jute::cuda
