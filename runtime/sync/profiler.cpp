#include "runtime/sync/profiler.h"

#include <algorithm>
#include <utility>

#include "jit/ir/sizes.h"
#include "jit/launch_summary.h"
#include "runtime/device/device.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"
#include "runtime/sync/opaque_call.h"
#include "runtime/sync/plan_cache.h"
#include "runtime/sync/snapshot.h"

namespace jute {
namespace {

using step_timer::Interval;

/// Where the nodes from `first_sequence` up to the next Origin's were recorded.
struct Origin {
  std::int64_t first_sequence = 0;
  std::string site, mark;
};

struct StoredResult {
  std::weak_ptr<Storage> storage;
  std::int64_t bytes, sequence;
};

/// Needs the graph's lock.
struct State {
  bool takes_times = false, watches_memory = false;
  std::int64_t started_ns = 0;
  std::vector<Origin> origins{{}};
  std::vector<ProfileEvent> events;
  /// By `plan_key`, so that a loop's steps are planned once.
  std::map<std::vector<std::int64_t>, std::vector<jit::LaunchSummary>> summaries;
  std::map<const Storage*, StoredResult> results;
  MemoryPeak peak;

  const Origin& origin_of(std::int64_t sequence) const {
    return *std::prev(std::ranges::upper_bound(origins, sequence, {}, &Origin::first_sequence));
  }

  void set(bool& part, bool on) {
    part = on;
    step_timer::is_on = takes_times || watches_memory;
    if (!step_timer::is_on) origins = {{}};
  }
};

State& state() {
  static auto& never_destroyed = *new State;
  return never_destroyed;
}

thread_local std::string current_mark;

void note_result(const std::shared_ptr<Storage>& storage, std::int64_t bytes, const Node& node) {
  if (state().watches_memory) state().results[storage.get()] = {storage, bytes, node.sequence};
}

void note_peak(std::span<const Interval> taken) {
  State& all = state();
  if (!all.watches_memory || taken.empty()) return;
  std::erase_if(all.results, [](const auto& entry) { return entry.second.storage.expired(); });
  const std::int64_t total = taken.back().live_bytes;
  if (total <= all.peak.total) return;
  all.peak = {.intermediates = std::max<std::int64_t>(total - stats().live_bytes, 0), .total = total};
  for (const auto& [address, result] : all.results) {
    all.peak.by_site[all.origin_of(result.sequence).site] += result.bytes;
  }
}

StepSummary::Value value_of(const Node* node) { return {node->sequence, {node->dtype, node->shape}}; }

}  // namespace

std::vector<StepSummary> outline(std::span<const Var> vars) {
  const GraphLock lock;
  std::vector<Node*> wanted;
  for (const Var& var : vars) wanted.push_back(var.node());
  const Snapshot snapshot(wanted);
  const std::span<Node* const> nodes = snapshot.nodes();
  std::vector<StepSummary> steps;
  const OpaqueCall* last_call = nullptr;
  for (const jit::LaunchSummary& launch :
       jit::summarize_plan(snapshot.program(), device_at(current_place()).plan_options())) {
    // The results of one opaque call are nodes of their own, but make one step. A call that has run makes none.
    const OpaqueCall* call = nodes[launch.main_value]->call.get();
    if (call != nullptr && !call->opaque) continue;
    if (std::exchange(last_call, call) != call || call == nullptr) {
      const std::string name(call != nullptr ? call->opaque->name() : launch.name);
      steps.push_back({name, {}, {}, launch.bytes_read, launch.bytes_written, launch.operations});
      for (const ValueId id : launch.reads) steps.back().reads.push_back(value_of(nodes[id]));
    }
    for (const ValueId id : launch.writes) steps.back().writes.push_back(value_of(nodes[id]));
  }
  return steps;
}

std::int64_t id_of(const Var& var) { return var.node()->sequence; }

void start_profile() {
  const GraphLock lock;
  if (state().takes_times) throw ValueError("a profile is being taken already, and profiles do not nest");
  state().started_ns = step_timer::now_ns();
  state().set(state().takes_times, true);
}

std::vector<ProfileEvent> stop_profile() {
  const GraphLock lock;
  state().set(state().takes_times, false);
  state().summaries.clear();
  return std::exchange(state().events, {});
}

std::string set_profile_mark(std::string mark) { return std::exchange(current_mark, std::move(mark)); }

void watch_memory(bool on) {
  const GraphLock lock;
  if (on && !state().watches_memory) state().peak = {};
  if (!on) state().results.clear();
  state().set(state().watches_memory, on);
}

bool is_watching_memory() {
  const GraphLock lock;
  return state().watches_memory;
}

MemoryPeak memory_peak() {
  const GraphLock lock;
  return state().peak;
}

namespace profiler {

void note_recorded(const Node& node) {
  Origin origin{node.sequence, embedder().call_site(), current_mark};
  const Origin& last = state().origins.back();
  if (origin.site != last.site || origin.mark != last.mark) state().origins.push_back(std::move(origin));
}

void note_program(const Snapshot& snapshot, const Device& device, std::span<const std::shared_ptr<Storage>> memory) {
  const std::vector<Interval> taken = step_timer::take_intervals();
  for (const Node* node : snapshot.nodes()) {
    if (node->is_pending() && memory[node->value_id]) note_result(memory[node->value_id], node->bytes(), *node);
  }
  note_peak(taken);
  if (!state().takes_times) return;

  const jit::PlanOptions options = device.plan_options();
  std::vector<jit::LaunchSummary>& kernels = state().summaries[plan_key(snapshot, device, options)];
  if (kernels.empty()) kernels = jit::summarize_plan(snapshot.program(), options);
  ensure(taken.size() >= kernels.size(), "each step is timed");
  for (std::size_t step = taken.size() - kernels.size(); const jit::LaunchSummary& kernel : kernels) {
    const Interval& interval = taken[step++];
    const ValueId largest =
        std::ranges::max(kernel.writes, {}, [&](ValueId id) { return snapshot.nodes()[id]->bytes(); });
    const Origin& origin = state().origin_of(snapshot.nodes()[kernel.main_value]->sequence);
    state().events.push_back({kernel.name, value_of(snapshot.nodes()[largest]).type, origin.site, origin.mark,
                              interval.start_ns, interval.duration_ns, kernel.bytes_read, kernel.bytes_written,
                              kernel.operations});
  }
}

void note_opaque(const Node& node, const OpaqueCall& call, std::span<const Tensor> inputs) {
  const std::vector<Interval> taken = step_timer::take_intervals();
  std::int64_t bytes_read = 0, bytes_written = 0;
  for (const Tensor& input : inputs) bytes_read += bytes_of(input.dtype, input.shape);
  for (std::size_t k = 0; k < call.types.size(); ++k) {
    const std::int64_t bytes = bytes_of(call.types[k].dtype, call.types[k].shape);
    bytes_written += bytes;
    note_result(call.results[k], bytes, node);
  }
  note_peak(taken);
  // An opaque node lets go of the lock, so the profile may have begun while it ran.
  if (!state().takes_times || taken.empty() || taken.back().start_ns < state().started_ns) return;
  const Origin& origin = state().origin_of(node.sequence);
  state().events.push_back({std::string(call.opaque->name()), call.types[0], origin.site, origin.mark,
                            taken.back().start_ns, taken.back().duration_ns, bytes_read, bytes_written, 0});
}

}  // namespace profiler
}  // namespace jute
