/// What only a kernel can find: an index out of range. Everything here needs the graph's lock.
///
/// The CPU's faults are known when its Program returns. To learn a GPU's then, every sync would have to wait. So the
/// results of such a run are settled with a Doubt, which passes on to whatever is computed from them, until the run's
/// Verdict is in. Then the dependants of a bad index fail, and no other value does.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/sync/snapshot.h"

namespace jute {

namespace cuda {
class FaultReports;
}

/// Unlike a thread's id, it is never given to another.
std::int64_t thread_serial();

/// Who asked for a checked index.
struct Asker {
  /// The operator and the user's line.
  std::string text;
  std::int64_t thread = thread_serial();
};

/// Makes the error, and notes it.
std::exception_ptr note_index_fault(const Asker& asker, std::int64_t index, std::int64_t size);

/// Keeps each thread's first fault that no sync has raised yet. A sync also runs what other threads have recorded, and
/// their mistakes must not fail it. Null is no fault.
void note_fault(const std::exception_ptr& fault, std::int64_t thread);
/// That of the calling thread.
bool has_unreported_fault();
std::exception_ptr take_unreported_fault();
/// Throws it, and so no thread is left to hear of it again.
[[noreturn]] void report_fault(const std::exception_ptr& fault);

/// After a Program is queued on a GPU, and before its nodes settle. `reports` has a slot for each of
/// `checked_indices`, and is null if there are none.
void doubt_results(const Capture& capture, std::span<const std::shared_ptr<Storage>> memory,
                   std::span<const ValueId> checked_indices, std::unique_ptr<cuda::FaultReports> reports);
/// For results that each depend on all the `operands`.
void doubt_results(std::span<Node* const> operands, std::span<const std::shared_ptr<Storage>> results);

/// Takes the verdicts that are in, and fails those of `nodes` that they condemn. It waits only for a doubted node that
/// is about to be read in another place than its own.
void hear_verdicts(std::span<Node* const> nodes, std::optional<Place> reader = std::nullopt);

}  // namespace jute
