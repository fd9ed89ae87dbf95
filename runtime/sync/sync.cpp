#include "runtime/sync/sync.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>
#include <utility>

#include "runtime/device/device.h"
#include "runtime/device/packed_weights.h"
#include "runtime/graph/history_bound.h"
#include "runtime/graph/tape.h"
#include "runtime/process/embedder.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"
#include "runtime/process/warnings.h"
#include "runtime/sync/faults.h"
#include "runtime/sync/opaque_call.h"
#include "runtime/sync/plan_cache.h"
#include "runtime/sync/running.h"
#include "runtime/sync/snapshot.h"
#include "runtime/sync/state_updates.h"
#include "runtime/sync/waves.h"

namespace jute {
namespace {

using Error = std::exception_ptr;

constexpr std::int64_t kMostPendingNodes = 1 << 14;
constexpr std::size_t kMostNewBytes = std::size_t{256} << 20;

/// What a thread has recorded since its last sync.
struct Backlog {
  std::int64_t nodes = 0;
  std::size_t bytes = 0;
  /// The kind of node that the last flush came after.
  std::int64_t flush_point = 0;
};

constinit thread_local Backlog backlog;

/// Computes `wanted` in one Program. None of their ancestors may be a pending opaque node.
void run_program(std::vector<Node*> wanted) {
  while (std::ranges::any_of(wanted, &Node::is_pending)) {
    std::unique_ptr<Snapshot> snapshot = take_snapshot(wanted);
    if (snapshot->nodes().empty()) return;
    if (!inherit_failures(*snapshot) && run(std::move(snapshot))) return;
  }
}

void release_all(std::vector<Node*>& nodes) {
  for (Node* node : std::exchange(nodes, {})) release(*node);
}

/// Computes `wanted` over the memory of `replaced`, and releases those. A fault would then lose both the old and the
/// new values. So this runs the index checks first, and does nothing more if anything has failed.
void try_to_replace(std::vector<Node*> wanted, std::vector<Node*>& replaced) {
  if (std::ranges::any_of(wanted, &Node::has_failed)) return;
  for (;;) {
    std::unique_ptr<Snapshot> snapshot = take_snapshot(wanted, replaced);
    const std::span<Node* const> nodes = snapshot->nodes();
    collect_fault_reports(nodes, kHost);
    if (nodes.empty() || has_unreported_fault() || std::ranges::any_of(nodes, &Node::has_failed)) return;
    std::vector<Node*> checks;
    std::ranges::copy_if(nodes, std::back_inserter(checks),
                         [](const Node* node) { return node->operation.prim == Prim::checked_index; });
    if (checks.empty()) {
      if (run(std::move(snapshot))) return release_all(replaced);
      continue;
    }
    const RetainedNodes retained(checks);
    snapshot.reset();
    run_program(std::move(checks));
  }
}

/// Computes `wanted`. Very many results take several Programs, oldest first, so that the planner's memory is bounded
/// and Plans recur.
void run_programs(std::vector<Node*> wanted) {
  if (std::ssize(wanted) <= kMostPendingNodes) return run_program(std::move(wanted));
  std::ranges::sort(wanted, {}, &Node::sequence);
  for (auto first = wanted.begin(); first != wanted.end();) {
    const auto last = std::ranges::next(first, kMostPendingNodes, wanted.end());
    run_program({std::exchange(first, last), last});
  }
}

/// Computes `wanted`, with the opaque nodes on the way. `replaced`, if given, holds the references of a SavedValues.
void compute_all(std::vector<Node*> wanted, std::vector<Node*>* replaced) {
  if (has_opaque_nodes()) {
    std::vector<Node*> roots = wanted;
    if (!in_opaque_call()) std::ranges::copy(waiting_effects(), std::back_inserter(roots));
    for (Wave& next : waves_before(roots)) {
      const Wave wave = std::move(next);  // Its nodes are released as soon as it has run.
      run_programs(wave.results());
      wave.finish();
    }
  }
  if (replaced != nullptr && std::ssize(wanted) <= kMostPendingNodes) try_to_replace(wanted, *replaced);
  run_programs(std::move(wanted));
}

/// Computes the nodes that were asked for and the unconsumed ones. If that cannot be done, it tries again without the
/// latter, and no later sync takes any of them along. Otherwise one huge Var, or one whose kernel may not be compiled,
/// would fail every sync for as long as it is held.
void compute(const std::vector<Node*>& asked, const std::vector<Node*>& unconsumed,
             std::vector<Node*>* replaced = nullptr) {
  backlog.nodes = 0;
  backlog.bytes = 0;
  std::vector<Node*> wanted = unconsumed;
  wanted.insert(wanted.end(), asked.begin(), asked.end());
  // While the lock is released, another thread may drop a handle.
  const RetainedNodes retained(wanted);
  try {
    compute_all(std::move(wanted), replaced);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception&) {
    for (Node* node : unconsumed) mark_consumed(*node);
    const std::unordered_set<Node*> own(asked.begin(), asked.end());
    if (asked.empty() || std::ranges::all_of(unconsumed, [&](Node* node) { return own.contains(node); })) throw;
    compute_all(asked, replaced);
  }
}

std::vector<Node*> nodes_of(std::span<const Var> vars) {
  std::vector<Node*> nodes;
  for (const Var& var : vars) nodes.push_back(var.node());
  return nodes;
}

/// When a sync waits for the devices: `for_results` waits only if a requested Var lies on one.
enum class Wait : std::uint8_t { never, for_results, always };

Wait usual_wait() { return flags().lazy_execution ? Wait::never : Wait::for_results; }

void sync(std::span<const Var> vars, Wait wait, std::vector<Node*>* replaced = nullptr) {
  const std::vector<Node*> asked = nodes_of(vars);
  const RetainedNodes retained(asked);
  try {
    compute(asked, in_opaque_call() ? std::vector<Node*>() : unconsumed_nodes(), replaced);
  } catch (const Interrupted&) {
    throw;  // A later sync takes the work up again.
  } catch (...) {
    undo_state_updates();
    throw;
  }
  // The replaced values are gone, so this sync must not fail. A fault that a GPU reports now is another run's.
  if (replaced != nullptr && replaced->empty()) return finish_state_updates();

  const auto is_on_device = [](const Node* node) { return node->storage && node->storage->place() != kHost; };
  if (wait == Wait::always || (wait == Wait::for_results && std::ranges::any_of(asked, is_on_device))) {
    const Waiting waiting;
    wait_for_devices();
  }
  collect_fault_reports(asked);
  const Error fault = in_opaque_call() ? nullptr : take_unreported_fault();
  const auto failed = std::ranges::find_if(asked, &Node::has_failed);
  const Error failure = failed != asked.end() ? (*failed)->failure : fault;
  fault || (failure && replaced != nullptr) ? undo_state_updates() : finish_state_updates();
  if (failure) report_fault(failure);
}

void sync_for_user(std::span<const Var> vars, Wait wait) {
  const GraphLock lock;
  sync(vars, wait);
  // check_nan syncs after every operator, which would age history far too fast.
  if (!in_opaque_call() && !flags().check_nan) bound_history();
  // These may run the user's code, so they have waited for the end of the sync.
  release_finished_on_devices();
  issue_deferred_warnings();
}

}  // namespace

void sync(std::span<const Var> vars, bool device_sync) {
  sync_for_user(vars, device_sync ? Wait::always : usual_wait());
}

void sync_for_host(const Var& var) { sync_for_user({&var, 1}, Wait::for_results); }

void sync_eagerly(const Var& var) { sync({&var, 1}, Wait::for_results); }

SavedValues::SavedValues(std::span<const Var> vars) {
  const GraphLock lock;
  nodes_ = nodes_of(vars);
  for (Node* node : nodes_) retain(*node);
}

SavedValues::~SavedValues() {
  const GraphLock lock;
  release_all(nodes_);
}

void SavedValues::commit(std::span<const Var> replacements) {
  const GraphLock lock;
  sync(replacements, usual_wait(), nodes_.empty() ? nullptr : &nodes_);
  release_all(nodes_);
  bound_history();
  release_finished_on_devices();
}

std::vector<Var> SavedValues::values() const {
  const GraphLock lock;
  std::vector<Var> vars;
  vars.reserve(nodes_.size());
  for (Node* node : nodes_) vars.emplace_back(node, nullptr);
  return vars;
}

void run_effects() {
  const GraphLock lock;
  compute({}, {});
  if (const Error fault = take_unreported_fault()) report_fault(fault);
}

bool is_computed(const Var& var) {
  const GraphLock lock;
  return !var.node()->is_pending();
}

const void* computed_data(const Var& var) {
  const GraphLock lock;
  const Storage* storage = var.node()->storage.get();
  if (Tape::current() != nullptr) return nullptr;  // Only `read` checks that a traced function may look.
  const bool is_ready = storage != nullptr && storage->place() == kHost && !storage->pending_check.result;
  return is_ready && !var.node()->has_failed() ? storage->data() : nullptr;
}

Program program_of(std::span<const Var> vars) {
  const GraphLock lock;
  return Snapshot(nodes_of(vars)).program();
}

std::string explain(std::span<const Var> vars) {
  const GraphLock lock;
  return jit::describe_plan(program_of(vars), device_at(current_place()).plan_options(), jit::Depth::kernels);
}

void release_caches() {
  const GraphLock lock;
  forget_plans();
  drop_packed_weights();
  release_finished_on_devices();
  const Waiting waiting;
  release_cached_memory_of_devices();
}

void flush() {
  if (in_opaque_call()) return;
  std::vector<Node*> nodes = unconsumed_nodes();
  // An operator may be half recorded, and its expanded temporaries are about to be reduced.
  std::erase_if(nodes, [](const Node* node) { return node->is_expanded(); });
  compute({}, nodes);
}

void flush(std::vector<Node*> nodes) {
  // The rest of the graph stays pending, and must still count towards the next flush.
  const RetainedNodes retained(nodes);
  compute_all(std::move(nodes), nullptr);
}

void flush_if_due(const Node& node) {
  if (++backlog.nodes < kMostPendingNodes) return;
  // Flushing after the same kind of node as last time cuts a loop into equal Programs, which replay one Plan.
  const std::int64_t point = node.shape.numel() << 7 ^ static_cast<std::int64_t>(node.operation.prim) << 4 ^
                             static_cast<std::int64_t>(node.operation.kind);
  if (point != backlog.flush_point && backlog.nodes < kMostPendingNodes + kMostPendingNodes / 4) return;
  backlog.flush_point = point;
  flush();
}

void flush_if_due(std::size_t new_bytes) {
  // With nothing recorded, no array is pinned. Counting a model's weights would flush its first request at
  // other points than the later ones, and so need other kernels.
  if (backlog.nodes == 0) backlog.bytes = 0;
  if (backlog.bytes > kMostNewBytes) flush();
  backlog.bytes += new_bytes;
}

}  // namespace jute
