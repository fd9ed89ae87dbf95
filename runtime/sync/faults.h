/// Errors that only a kernel can find: an index out of range. Everything here needs the graph's lock.
///
/// The CPU's faults are known when its Program returns. To know a GPU's that early, every sync would have to wait. So
/// the results of such a run carry a PendingCheck, which passes on to whatever is computed from them. When the run's
/// reports arrive, the values that depend on a bad index fail, and no other value does.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/device/executable.h"
#include "runtime/process/lock.h"
#include "runtime/sync/snapshot.h"

namespace jute {

/// Where the user recorded a checked index.
struct CallSite {
  /// The operator and the user's line.
  std::string text;
  std::int64_t thread = thread_serial();
};

/// Makes the IndexError for `fault`, and notes it for the thread that recorded the index.
std::exception_ptr note_index_fault(const CallSite& site, const IndexFault& fault);

/// Keeps `fault` for the next sync of `thread` to raise, unless that thread has one waiting already. A sync may need
/// what other threads have recorded, and must not fail for their mistakes. Null is no fault.
void note_fault(const std::exception_ptr& fault, std::int64_t thread);
/// Look at, and remove, the fault that waits for the calling thread.
bool has_unreported_fault();
std::exception_ptr take_unreported_fault();
/// Throws `fault`, and forgets it for every thread, so that it is reported once.
[[noreturn]] void report_fault(const std::exception_ptr& fault);

/// Gives a PendingCheck to the results in `memory`, if the run has `reports` still to come or has read an unchecked
/// value. Call it after the Program is queued, and before its nodes settle.
void mark_unchecked(const Snapshot& snapshot, std::span<const std::shared_ptr<Storage>> memory,
                    std::unique_ptr<FaultReports> reports);
/// The same for the `results` of an opaque node, which each depend on all its `operands`.
void mark_unchecked(std::span<Node* const> operands, std::span<const std::shared_ptr<Storage>> results);

/// Reads the bounds checks that the devices have finished, and fails each of `nodes` that depends on a bad index.
/// `reader` is the device that is about to read the nodes. This waits only if an unchecked node lies on another one.
void collect_fault_reports(std::span<Node* const> nodes, std::optional<Place> reader = std::nullopt);

}  // namespace jute
