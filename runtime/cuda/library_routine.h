/// Where a Plan's execution meets cuBLASLt and cuDNN. Both calls are made under the graph's lock and a DeviceScope.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "jit/plan/plan.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {

/// A library's way to solve one problem, which is kept with the Plan.
class LibraryRoutine {
 public:
  virtual ~LibraryRoutine() = default;

  /// The workspace is allocated with the rest of the Plan's memory, before the first kernel runs.
  virtual std::size_t workspace_bytes() const = 0;

  /// Queues the work on the device's stream. `words` are the LibraryCall's arguments. Returns false, with nothing
  /// queued, if the library cannot take these addresses: the generated kernels then run.
  virtual bool launch(std::span<const std::int64_t> words, void* workspace) = 0;
};

/// Returns null if the library is missing or declines.
std::unique_ptr<LibraryRoutine> prepare_routine(Device& device, const jit::LibraryProblem& problem);

}  // namespace jute::cuda
