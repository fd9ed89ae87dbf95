#include "runtime/sync/running.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "runtime/device/device.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/sync/faults.h"
#include "runtime/sync/plan_cache.h"
#include "runtime/sync/profiler.h"

namespace jute {
namespace {

using Error = std::exception_ptr;
/// Has an entry for each value of a Program.
using Memory = std::vector<std::shared_ptr<Storage>>;

/// Fails each pending node that has an entry in `errors`, or depends on one that has or that has failed.
void fail_dependants(const Snapshot& snapshot, std::vector<Error> errors) {
  const std::span<Node* const> nodes = snapshot.nodes();
  for (Node* node : nodes) {
    Error& error = errors[node->value_id];
    if (!node->is_pending()) error = node->failure;
    for (const Node* operand : node->operands) {
      // During a Flight, another thread may have given the node other operands.
      const bool is_ours = operand->value_id < std::ssize(nodes) && nodes[operand->value_id] == operand;
      if (!error && is_ours) error = errors[operand->value_id];
    }
    if (error && node->is_pending()) settle_as_failed(*node, error);
  }
}

void settle_results(const Snapshot& snapshot, Memory& memory, RunResult result, const Device& device) {
  const std::span<Node* const> nodes = snapshot.nodes();
  mark_unchecked(snapshot, memory, std::move(result.later));
  if (step_timer::is_on) profiler::note_program(snapshot, device, memory);
  if (!result.faults.empty()) {
    std::vector<Error> errors(nodes.size());
    for (const IndexFault& fault : result.faults) {
      const Node& index = *nodes[fault.value];
      if (index.is_pending()) errors[fault.value] = note_index_fault(*index.call_site, fault);
    }
    fail_dependants(snapshot, std::move(errors));
  }
  for (Node* node : nodes) {
    if (!node->is_pending()) continue;
    if (snapshot.is_kept(node->value_id)) {
      settle(*node, std::move(memory[node->value_id]));
    } else {
      node->ran_before = true;
    }
  }
}

/// How many Flights have kernels running.
constinit std::atomic<int> flights_in_the_air = 0;

/// A forked child has none of the other threads, so their kernels must end first. It lands their Flights itself.
[[gnu::constructor]] void await_flights_before_fork() {
  static GraphLock* held = nullptr;
  const auto await = [] {
    held = new GraphLock;
    if (flights_in_the_air == 0) return;
    const Waiting waiting;
    while (const int count = flights_in_the_air) flights_in_the_air.wait(count);
  };
  const auto let_go = [] { delete held; };
  pthread_atfork(await, let_go, let_go);
}

}  // namespace

/// A run whose kernels work while the graph's lock is released. It claims the nodes that it will settle.
///
/// Whoever needs one of those waits for the kernels, and then lands the Flight itself if it comes first. So no thread
/// ever waits for one that needs the lock, and it is safe to wait with the lock held.
class Flight : public std::enable_shared_from_this<Flight> {
 public:
  Flight(std::unique_ptr<Snapshot> snapshot, std::shared_ptr<Executable> executable, Memory memory)
      : snapshot_(std::move(snapshot)),
        executable_(std::move(executable)),
        memory_(std::move(memory)),
        run_(executable_->prepare(memory_, snapshot_->arguments())) {}

  void fly() {
    for (Node* node : snapshot_->nodes()) {
      if (node->is_pending() && snapshot_->is_kept(node->value_id)) node->flight = this;
    }
    ++flights_in_the_air;
    {
      const GraphUnlock unlock;
      const Waiting waiting;
      try {
        run_->execute();
      } catch (...) {
        failure_ = std::current_exception();
      }
      is_running_ = 0;
      is_running_.notify_all();
      --flights_in_the_air;
      flights_in_the_air.notify_all();
    }
    land();
    if (failure_) std::rethrow_exception(failure_);
  }

  void await() {
    {
      std::optional<GraphUnlock> unlock;
      if (GraphLock::is_outermost()) unlock.emplace();
      const Waiting waiting;
      is_running_.wait(1);
    }
    land();
  }

 private:
  void land() {
    const std::unique_ptr<Snapshot> snapshot = std::move(snapshot_);
    if (!snapshot) return;
    Memory memory = std::move(memory_);
    if (GraphLock::handovers() != handovers_) snapshot->renumber();
    for (Node* node : snapshot->nodes()) {
      if (node->flight == this) node->flight = nullptr;
    }
    RunResult result = failure_ ? RunResult() : run_->finish();
    run_.reset();
    if (!failure_) settle_results(*snapshot, memory, std::move(result), device_at(kHost));
  }

  /// Null once the Flight has landed.
  std::unique_ptr<Snapshot> snapshot_;
  std::shared_ptr<Executable> executable_;
  Memory memory_;
  std::unique_ptr<Run> run_;
  const std::int64_t handovers_ = GraphLock::handovers();
  std::atomic<int> is_running_ = 1;
  Error failure_;
};

std::unique_ptr<Snapshot> take_snapshot(std::span<Node* const> wanted, std::span<Node* const> replaced) {
  for (;;) {
    auto snapshot = std::make_unique<Snapshot>(wanted, replaced);
    if (snapshot->awaited() == nullptr) return snapshot;
    const std::shared_ptr<Flight> flight = snapshot->awaited()->shared_from_this();
    snapshot.reset();
    flight->await();
  }
}

bool inherit_failures(const Snapshot& snapshot) {
  collect_fault_reports(snapshot.nodes(), current_place());
  if (std::ranges::none_of(snapshot.nodes(), &Node::has_failed)) return false;
  fail_dependants(snapshot, std::vector<Error>(snapshot.nodes().size()));
  return true;
}

bool run(std::unique_ptr<Snapshot> snapshot) {
  const Place place = current_place();
  Device& device = device_at(place);
  const std::int64_t handovers = GraphLock::handovers();
  std::shared_ptr<Executable> executable = executable_for(*snapshot, device);
  if (GraphLock::handovers() != handovers) return false;

  Memory memory(snapshot->nodes().size());
  for (const Node* node : snapshot->nodes()) {
    if (node->storage) memory[node->value_id] = brought_to(place, node->storage);
  }
  // A GPU only queues its work. The profiler needs the thread that ran a Program to settle it.
  if (place == kHost && GraphLock::is_outermost() && !step_timer::is_on) {
    std::make_shared<Flight>(std::move(snapshot), std::move(executable), std::move(memory))->fly();
    return true;
  }
  RunResult result;
  {
    const Waiting waiting;
    result = executable->run(memory, snapshot->arguments());
  }
  settle_results(*snapshot, memory, std::move(result), device);
  return true;
}

}  // namespace jute
