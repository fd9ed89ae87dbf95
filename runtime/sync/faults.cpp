#include "runtime/sync/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "jit/ir/error.h"
#include "runtime/device/device.h"
#include "runtime/process/embedder.h"

namespace jute {
namespace {

using Error = std::exception_ptr;

/// The fault that waits for each thread, by its serial.
std::map<std::int64_t, Error>& unreported() {
  static auto* const never_destroyed = new std::map<std::int64_t, Error>;
  return *never_destroyed;
}

/// Atomic, because a Storage may drop its CheckResult on any thread.
constinit std::atomic<std::int64_t> live_check_results = 0;

}  // namespace

/// Which values of one run depend on a bad index.
struct CheckResult {
  CheckResult() { ++live_check_results; }
  ~CheckResult() { --live_check_results; }
  CheckResult(const CheckResult&) = delete;
  CheckResult& operator=(const CheckResult&) = delete;

  Error failure_of(ValueId value) const { return errors.empty() ? nullptr : errors[value]; }

  bool has_arrived = false;
  /// One entry for each value, or none if all are sound.
  std::vector<Error> errors;
};

namespace {

/// What is needed to work out a run's CheckResult after the run's nodes are gone.
struct UncheckedRun {
  struct Use {
    ValueId user, operand;
  };

  std::shared_ptr<CheckResult> result;
  int value_count = 0;
  std::vector<std::pair<ValueId, PendingCheck>> unchecked_inputs;
  /// The edges of the run's graph, in the order of the users.
  std::vector<Use> uses;
  /// Of each checked index.
  std::map<ValueId, std::shared_ptr<const CallSite>> call_sites;
  /// Null if the run checks no index of its own.
  std::unique_ptr<FaultReports> reports;
};

/// Oldest first, so that each run is resolved after those that it depends on.
std::deque<UncheckedRun>& unchecked_runs() {
  static auto* const never_destroyed = new std::deque<UncheckedRun>;
  return *never_destroyed;
}

void spread_errors(const UncheckedRun& run) {
  std::vector<Error>& errors = run.result->errors;
  if (errors.empty()) return;
  for (const auto& [user, operand] : run.uses) {
    if (errors[operand]) errors[user] = errors[operand];
  }
}

/// Fills in the CheckResult of a run whose reports have arrived.
void resolve(const UncheckedRun& run) {
  const auto fail = [&](ValueId value, Error error) {
    run.result->errors.resize(run.value_count);
    run.result->errors[value] = std::move(error);
  };
  for (const auto& [value, check] : run.unchecked_inputs) {
    if (const Error error = check.result->failure_of(check.value)) fail(value, error);
  }
  spread_errors(run);
  for (const IndexFault& fault : run.reports ? run.reports->faults() : std::vector<IndexFault>()) {
    // An index that was computed from a failed value is not a fault of its own.
    if (run.result->failure_of(fault.value)) continue;
    fail(fault.value, note_index_fault(*run.call_sites.at(fault.value), fault));
  }
  spread_errors(run);
  run.result->has_arrived = true;
}

bool is_unchecked(const Node* node) { return node->storage && node->storage->pending_check.result; }

UncheckedRun& add_unchecked_run(int value_count) {
  return unchecked_runs().emplace_back(
      UncheckedRun{.result = std::make_shared<CheckResult>(), .value_count = value_count});
}

}  // namespace

Error note_index_fault(const CallSite& site, const IndexFault& fault) {
  const Error error = std::make_exception_ptr(IndexError(
      fmt::format("{}: index {} is out of range for an axis of size {}", site.text, fault.index, fault.size)));
  note_fault(error, site.thread);
  return error;
}

void note_fault(const Error& fault, std::int64_t thread) {
  if (fault) unreported().try_emplace(thread, fault);
}

bool has_unreported_fault() { return unreported().contains(thread_serial()); }

Error take_unreported_fault() {
  if (unreported().empty()) return nullptr;
  const auto entry = unreported().extract(thread_serial());
  return entry ? entry.mapped() : nullptr;
}

void report_fault(const Error& fault) {
  std::erase_if(unreported(), [&](const auto& entry) { return entry.second == fault; });
  std::rethrow_exception(fault);
}

void mark_unchecked(const Snapshot& snapshot, std::span<const std::shared_ptr<Storage>> memory,
                    std::unique_ptr<FaultReports> reports) {
  const std::span<Node* const> nodes = snapshot.nodes();
  if (!reports && (live_check_results == 0 || std::ranges::none_of(nodes, is_unchecked))) return;
  UncheckedRun& run = add_unchecked_run(static_cast<int>(nodes.size()));
  run.reports = std::move(reports);
  for (const Node* node : nodes) {
    if (node->call_site) run.call_sites.emplace(node->value_id, node->call_site);
    if (is_unchecked(node)) run.unchecked_inputs.emplace_back(node->value_id, node->storage->pending_check);
    for (const Node* operand : node->operands) run.uses.push_back({node->value_id, operand->value_id});
  }
  // This comes after the inputs' checks are read, because a result may have taken over an input's Storage.
  for (const Node* node : nodes) {
    const ValueId id = node->value_id;
    if (node->is_pending() && memory[id]) memory[id]->pending_check = {run.result, id};
  }
}

void mark_unchecked(std::span<Node* const> operands, std::span<const std::shared_ptr<Storage>> results) {
  if (std::ranges::none_of(operands, is_unchecked)) return;
  const int all_results = static_cast<int>(operands.size());
  UncheckedRun& run = add_unchecked_run(all_results + 1);
  for (ValueId id = 0; id < all_results; ++id) {
    if (is_unchecked(operands[id])) run.unchecked_inputs.emplace_back(id, operands[id]->storage->pending_check);
    run.uses.push_back({all_results, id});
  }
  for (const std::shared_ptr<Storage>& result : results) result->pending_check = {run.result, all_results};
}

void collect_fault_reports(std::span<Node* const> nodes, std::optional<Place> reader) {
  if (live_check_results == 0) return;
  std::deque<UncheckedRun>& runs = unchecked_runs();
  const auto moves_unchecked = [&](const Node* node) {
    return is_unchecked(node) && node->storage->place() != *reader;
  };
  if (reader && !runs.empty() && std::ranges::any_of(nodes, moves_unchecked)) {
    const Waiting waiting;
    wait_for_devices();
  }
  while (!runs.empty() && (!runs.front().reports || runs.front().reports->have_arrived())) {
    resolve(runs.front());
    runs.pop_front();
  }
  for (Node* node : nodes) {
    if (!is_unchecked(node) || !node->storage->pending_check.result->has_arrived) continue;
    PendingCheck& check = node->storage->pending_check;
    if (Error error = check.result->failure_of(check.value)) {
      settle_as_failed(*node, std::move(error));
    } else {
      check = {};
    }
  }
}

}  // namespace jute
