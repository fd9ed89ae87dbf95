/// A Plan that is loaded on a device, and what running it reports.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/ir/program.h"
#include "jit/plan/plan.h"
#include "runtime/device/storage.h"

namespace jute {

/// An index that a kernel found to be out of range.
struct IndexFault {
  /// The Prim::checked_index that found it.
  ValueId value;
  std::int64_t index, size;
};

/// The outcome of the bounds checks in work that is still queued on a device. Use it under the graph's lock.
class FaultReports {
 public:
  virtual ~FaultReports() = default;

  /// Whether the work has finished. It does not wait.
  virtual bool have_arrived() const = 0;
  /// Valid once the reports have arrived.
  virtual std::vector<IndexFault> faults() const = 0;
};

/// A device that has finished when `run` returns gives `faults`. One that only queues the work gives `later`, which is
/// null if the Plan checks no index.
struct RunResult {
  std::vector<IndexFault> faults;
  std::unique_ptr<FaultReports> later;
};

/// One run of a Plan on the host, with all its memory allocated. Make, finish and destroy it under the graph's lock.
class Run {
 public:
  virtual ~Run() = default;

  /// Runs the kernels. This needs no lock and takes none, so a thread that holds the graph's may wait for it.
  virtual void execute() = 0;
  /// Call this once `execute` has returned.
  virtual RunResult finish() = 0;
};

/// A Plan with its kernels loaded, so that a replay only fills in addresses and scalars. Use it under the graph's lock.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Runs or queues the Plan. `memory` has an entry for each value of the Program: the caller fills those of the
  /// buffers, and this fills those of the outputs.
  ///
  /// All memory is allocated before the first kernel runs. So no buffer has been overwritten if this throws
  /// MemoryError, and neither has one if it throws Interrupted.
  virtual RunResult run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) = 0;

  /// The first part of `run`, on a device whose kernels keep the calling thread busy. Any other returns null, and does
  /// nothing. `memory` and this Executable must outlive the Run.
  virtual std::unique_ptr<Run> prepare(std::span<std::shared_ptr<Storage>> /*memory*/,
                                       std::span<const std::int64_t> /*arguments*/) {
    return nullptr;
  }
};

/// Fills the entries of `memory` for the `outputs`, each with its donor's memory. One that has no donor keeps
/// what the caller has put there, or else gets new memory in `place`.
void give_memory(std::span<const jit::Output> outputs, std::span<std::shared_ptr<Storage>> memory, Place place);

}  // namespace jute
