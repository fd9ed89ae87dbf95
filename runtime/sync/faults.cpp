#include "runtime/sync/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "jit/ir/error.h"
#include "runtime/cuda/fault_reports.h"
#include "runtime/process/embedder.h"

namespace jute {
namespace {

using Error = std::exception_ptr;

/// By thread.
std::map<std::int64_t, Error>& unreported() {
  static auto* const never_destroyed = new std::map<std::int64_t, Error>;
  return *never_destroyed;
}

/// A Storage may let go of its Verdict on any thread.
constinit std::atomic<std::int64_t> live_verdicts = 0;

}  // namespace

/// Which values of one run are spoiled.
struct Verdict {
  Verdict() { ++live_verdicts; }
  ~Verdict() { --live_verdicts; }
  Verdict(const Verdict&) = delete;
  Verdict& operator=(const Verdict&) = delete;

  Error failure_of(ValueId value) const { return errors.empty() ? nullptr : errors[value]; }

  bool is_in = false;
  /// For each value, or empty if all are sound.
  std::vector<Error> errors;
};

namespace {

/// What it takes to reach a Verdict, when the run's nodes are long gone.
struct Trial {
  struct Check {
    ValueId value;
    std::shared_ptr<const Asker> asker;
  };
  struct Use {
    ValueId user, operand;
  };

  std::shared_ptr<Verdict> verdict;
  int values = 0;
  std::vector<std::pair<ValueId, Doubt>> doubted_buffers;
  /// In the order of the users.
  std::vector<Use> uses;
  /// One for each report.
  std::vector<Check> checks;
  std::unique_ptr<cuda::FaultReports> reports;
};

/// Oldest first, so that each is decided after those that it depends on.
std::deque<Trial>& trials() {
  static auto* const never_destroyed = new std::deque<Trial>;
  return *never_destroyed;
}

void spread_errors(const Trial& trial) {
  std::vector<Error>& errors = trial.verdict->errors;
  for (const auto& [user, operand] : trial.uses) {
    if (errors[operand]) errors[user] = errors[operand];
  }
}

void decide(const Trial& trial) {
  std::vector<Error>& errors = trial.verdict->errors;
  const auto condemn = [&](ValueId value, Error error) {
    errors.resize(trial.values);
    errors[value] = std::move(error);
  };
  for (const auto& [value, doubt] : trial.doubted_buffers) {
    if (const Error error = doubt.verdict->failure_of(doubt.value)) condemn(value, error);
  }
  if (!errors.empty()) spread_errors(trial);
  for (std::size_t slot = 0; slot < trial.checks.size(); ++slot) {
    const abi::Fault& report = trial.reports->slots()[slot];
    const auto& [value, asker] = trial.checks[slot];
    // An index that was made from a spoiled value is no fault of its own.
    if (report.raised == 0 || trial.verdict->failure_of(value)) continue;
    condemn(value, note_index_fault(*asker, report.index, report.size));
  }
  if (!errors.empty()) spread_errors(trial);
  trial.verdict->is_in = true;
}

bool is_doubted(const Node* node) { return node->storage && node->storage->doubt.verdict; }

Trial& open_trial(int values) {
  return trials().emplace_back(Trial{.verdict = std::make_shared<Verdict>(), .values = values});
}

}  // namespace

std::int64_t thread_serial() {
  static constinit std::atomic<std::int64_t> threads = 0;
  thread_local const std::int64_t serial = ++threads;
  return serial;
}

Error note_index_fault(const Asker& asker, std::int64_t index, std::int64_t size) {
  const Error fault = std::make_exception_ptr(
      IndexError(fmt::format("{}: index {} is out of range for an axis of size {}", asker.text, index, size)));
  note_fault(fault, asker.thread);
  return fault;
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

void doubt_results(const Capture& capture, std::span<const std::shared_ptr<Storage>> memory,
                   std::span<const ValueId> checked_indices, std::unique_ptr<cuda::FaultReports> reports) {
  const std::span<Node* const> nodes = capture.nodes();
  if (!reports && (live_verdicts == 0 || std::ranges::none_of(nodes, is_doubted))) return;
  Trial& trial = open_trial(static_cast<int>(nodes.size()));
  trial.reports = std::move(reports);
  for (const ValueId value : checked_indices) trial.checks.push_back({value, nodes[value]->asker});
  for (const Node* node : nodes) {
    if (is_doubted(node)) trial.doubted_buffers.emplace_back(node->place, node->storage->doubt);
    for (const Node* operand : node->operands) trial.uses.push_back({node->place, operand->place});
  }
  // Only now, since a result may have taken over a buffer's Storage.
  for (const Node* node : nodes) {
    if (node->is_pending() && memory[node->place]) memory[node->place]->doubt = {trial.verdict, node->place};
  }
}

void doubt_results(std::span<Node* const> operands, std::span<const std::shared_ptr<Storage>> results) {
  if (std::ranges::none_of(operands, is_doubted)) return;
  const int all_results = static_cast<int>(operands.size());
  Trial& trial = open_trial(all_results + 1);
  for (ValueId value = 0; value < all_results; ++value) {
    if (is_doubted(operands[value])) trial.doubted_buffers.emplace_back(value, operands[value]->storage->doubt);
    trial.uses.push_back({all_results, value});
  }
  for (const std::shared_ptr<Storage>& result : results) result->doubt = {trial.verdict, all_results};
}

void hear_verdicts(std::span<Node* const> nodes, std::optional<Place> reader) {
  if (live_verdicts == 0 || cuda::lost_to_fork()) return;
  const auto leaves_in_doubt = [&](const Node* node) { return is_doubted(node) && node->storage->place() != *reader; };
  if (reader && !trials().empty() && std::ranges::any_of(nodes, leaves_in_doubt)) {
    const Waiting waiting;
    cuda::wait_for_devices();
  }
  while (!trials().empty() && (!trials().front().reports || trials().front().reports->have_arrived())) {
    decide(trials().front());
    trials().pop_front();
  }
  for (Node* node : nodes) {
    if (!is_doubted(node) || !node->storage->doubt.verdict->is_in) continue;
    Doubt& doubt = node->storage->doubt;
    if (Error error = doubt.verdict->failure_of(doubt.value)) {
      settle_as_failed(*node, std::move(error));
    } else {
      doubt = {};
    }
  }
}

}  // namespace jute
