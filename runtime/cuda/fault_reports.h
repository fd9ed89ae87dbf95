#pragma once

#include <cstddef>
#include <span>

#include "jit/plan/fault.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {

/// Where the kernels of one run report bad indices. They write straight into host memory, so a run without a fault
/// costs one event and no copy. Use it under the graph's lock.
class FaultReports {
 public:
  /// They start zeroed.
  FaultReports(const Device& device, std::size_t count);
  /// No queued kernel may use them any more.
  ~FaultReports();
  FaultReports(const FaultReports&) = delete;
  FaultReports& operator=(const FaultReports&) = delete;

  /// For kernels at any time, and for the host once they have arrived.
  std::span<abi::Fault> slots() const { return {sheet_.slots, count_}; }

  /// Says that every kernel which may report is queued.
  void close() const;
  bool have_arrived() const;

  /// What is pooled, since pinning memory is slow.
  struct Sheet {
    abi::Fault* slots = nullptr;
    Event arrival = nullptr;
  };

 private:
  const Device& device_;
  std::size_t count_;
  Sheet sheet_;
};

}  // namespace jute::cuda
