#include "runtime/capture/replay.h"

#include <algorithm>
#include <climits>
#include <map>
#include <unordered_set>
#include <utility>

#include "runtime/device/step_timer.h"
#include "runtime/process/lock.h"
#include "runtime/record.h"
#include "runtime/sync/faults.h"
#include "runtime/sync/opaque_call.h"
#include "runtime/sync/state_updates.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

constexpr int kNone = Trace::kNone;
/// A longer Trace goes through the graph, whose flushes cut it into Programs that the planner can hold.
constexpr std::size_t kMostDirectValues = 1 << 14;

Var buffer_of(const Trace::Value& value, std::shared_ptr<Storage> storage) {
  Node* node = make_node({}, value.dtype, value.shape);
  node->storage = std::move(storage);
  return {node, nullptr};
}

std::int64_t bits_of(const Trace::Value& value, const Replay::Numbers& numbers, const Generator& first) {
  const auto& [kind, index, convert] = *value.varying;
  if (kind == Varying::Kind::number) return convert(numbers(index), value.dtype);
  return static_cast<std::int64_t>(kind == Varying::Kind::seed ? first.seed : first.draws + index);
}

/// Calls `visit` with each value that a history of `trace` saves.
void each_saved(const Trace& trace, const auto& visit) {
  for (const Trace::PastStep& step : trace.histories) {
    if (step.saved_result != kNone) visit(step.saved_result);
    for (const auto& [parent, saved] : step.edges) {
      if (saved != kNone) visit(saved);
    }
    for (const Trace::Tensor& var : step.custom_vars) visit(var.value);
  }
}

/// Holds histories while they are being connected.
class HeldHistories : public std::vector<History*> {
 public:
  HeldHistories() = default;
  HeldHistories(const HeldHistories&) = delete;
  HeldHistories& operator=(const HeldHistories&) = delete;
  ~HeldHistories() {
    for (History* history : *this) {
      if (history != nullptr) let_go(*history);
    }
  }

  History* add(History* history) {
    if (emplace_back(history) != nullptr) hold(*history);
    return history;
  }
  History* at_or_null(int id) const { return id == kNone ? nullptr : (*this)[id]; }
};

}  // namespace

Replay::Replay(Trace trace, bool replaces_inputs) : trace_(std::move(trace)), last_readers_(trace_.values.size()) {
  for (int id = 0; id < std::ssize(trace_.values); ++id) {
    const Trace::Value& value = trace_.values[id];
    for (const int operand : value.operands) last_readers_[operand] = id;
    if (value.varying && value.varying->kind == Varying::Kind::number) numbers_.push_back(id);
  }
  bool needs_graph = replaces_inputs || !trace_.state_updates.empty() || trace_.values.size() > kMostDirectValues;
  needs_graph |= std::ranges::any_of(trace_.values, [](const Trace::Value& value) { return value.call != kNone; });
  each_saved(trace_, [&](int id) {
    last_readers_[id] = INT_MAX;
    needs_graph = true;
  });
  for (const Trace::Tensor& output : trace_.outputs) last_readers_[output.value] = INT_MAX;
  for (const auto& [previous, updated] : trace_.state_updates)
    last_readers_[previous] = last_readers_[updated] = INT_MAX;
  if (!needs_graph) direct_.emplace(routine_of(trace_, constants_));
}

bool Replay::holds_for(std::span<const Var> inputs) const {
  if (!trace_.takes_gradients) return true;
  // The traced gradients know of no path from one input to another.
  const GraphLock lock;
  std::vector<const History*> pending;
  for (const Var& input : inputs) {
    if (input.requires_grad() && input.history()->parents > 0) pending.push_back(input.history());
  }
  if (pending.empty()) return true;
  std::unordered_set<const History*> targets;
  for (const Var& input : inputs) targets.insert(input.history());
  for (const std::int64_t walk = new_walk(); !pending.empty();) {
    const History& child = *pending.back();
    pending.pop_back();
    for (const Edge& edge : child.edges) {
      if (edge.parent == nullptr || std::exchange(edge.parent->visited_in, walk) == walk) continue;
      if (targets.contains(edge.parent)) return false;
      pending.push_back(edge.parent);
    }
  }
  return true;
}

std::vector<Var> Replay::operator()(std::span<const Var> inputs, const Numbers& numbers) const {
  const Generator first = take_draws(trace_.draws);
  std::vector<Var> values;
  std::optional<std::vector<Var>> outputs = run_directly(inputs, numbers, first);
  if (!outputs) {
    values = add_nodes(inputs, numbers, first);
    outputs.emplace();
    for (const Trace::Tensor& output : trace_.outputs) outputs->push_back(values[output.value]);
  }
  add_histories(inputs, values, *outputs);
  return std::move(*outputs);
}

std::optional<std::vector<Var>> Replay::run_directly(std::span<const Var> inputs, const Numbers& numbers,
                                                     const Generator& first) const {
  if (!direct_ || current_place() != kHost || step_timer::is_on) return std::nullopt;
  std::vector<Node*> pending;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    Node* node = inputs[input].node();
    if (trace_.inputs[input] == kNone || !node->is_pending()) continue;
    if (node->is_expanded()) return std::nullopt;
    pending.push_back(node);
  }
  if (!pending.empty()) flush(std::move(pending));

  Storages memory;
  memory.reserve(inputs.size() + constants_.size());
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const std::shared_ptr<Storage>& storage = memory.emplace_back(inputs[input].node()->storage);
    if (trace_.inputs[input] != kNone && (!storage || storage->pending_check.result)) return std::nullopt;
  }
  memory.insert(memory.end(), constants_.begin(), constants_.end());
  const jit::Routine& routine = direct_->routine();
  std::vector<std::int64_t> arguments = routine.arguments;
  for (const int id : numbers_) {
    arguments[routine.program[id].first_argument] = bits_of(trace_.values[id], numbers, first);
  }

  Device& host = device_at(kHost);
  RoutineRunner::Outcome outcome = direct_->run(memory, std::move(arguments), first, host, host.plan_options());
  // Nothing was overwritten, and the graph fails just the results that depend on the bad index.
  if (outcome.fault) return std::nullopt;
  std::vector<Var> outputs;
  outputs.reserve(trace_.outputs.size());
  for (const Trace::Tensor& output : trace_.outputs) {
    outputs.push_back(buffer_of(trace_.values[output.value], std::move(outcome.outputs[outputs.size()])));
  }
  return outputs;
}

std::vector<Var> Replay::add_nodes(std::span<const Var> inputs, const Numbers& numbers, const Generator& first) const {
  std::vector<Var> values(trace_.values.size());
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (trace_.inputs[input] != kNone) values[trace_.inputs[input]] = Var(frozen(inputs[input]).node(), nullptr);
  }
  std::map<int, std::vector<Var>> call_results;
  for (int id = 0; id < std::ssize(values); ++id) {
    const Trace::Value& value = trace_.values[id];
    if (value.storage) values[id] = buffer_of(value, value.storage);
    if (value.operation.kind == Kind::buffer) continue;

    if (value.call != kNone) {
      const auto [results, is_first] = call_results.try_emplace(value.call);
      if (is_first) {
        std::vector<Var> operands;
        for (const int operand : value.operands) operands.push_back(values[operand]);
        results->second = record_opaque(trace_.calls[value.call].opaque, operands, trace_.calls[value.call].types);
      }
      values[id] = std::move(results->second[value.arguments[0]]);
    } else {
      Operands operands;
      for (const int operand : value.operands) operands.push_back(&values[operand]);
      Node* node = add_node(value.operation, value.dtype, value.shape, operands,
                            value.varying ? Arguments{bits_of(value, numbers, first)} : value.arguments);
      node->in_gradient = value.in_gradient;
      node->stops_fusion = value.stops_fusion;
      if (!value.call_site.empty()) node->call_site = std::make_shared<const CallSite>(CallSite{value.call_site});
      values[id] = Var(node, nullptr);
    }
    for (const int operand : value.operands) {
      if (last_readers_[operand] == id) values[operand] = {};
    }
    if (value.call == kNone && !value.operands.empty()) flush_if_due(*values[id].node());
  }
  for (const auto& [previous, updated] : trace_.state_updates) note_state_update(values[previous], values[updated]);
  return values;
}

void Replay::add_histories(std::span<const Var> inputs, std::span<const Var> values, std::span<Var> outputs) const {
  const auto saved = [&](int id) -> Node* {
    if (id == kNone) return nullptr;
    retain(*values[id].node());
    return values[id].node();
  };
  HeldHistories histories;
  histories.reserve(inputs.size() + trace_.histories.size());
  for (const Var& input : inputs) histories.add(input.history());

  Period lost;
  for (const Trace::PastStep& step : trace_.histories) {
    History& history = *histories.add(make_leaf(step.dtype, step.shape));
    SmallVector<History*, 4> parents;
    for (const auto& [parent, value] : step.edges) parents.push_back(histories.at_or_null(parent));
    connect(history, parents);
    history.is_marked = step.is_marked;
    history.is_paused = step.is_paused;
    history.reads_replaced_target |= step.reads_replaced_target;
    if (step.has_lost_ancestors) {
      lost.include({history.sequence, history.sequence});
      history.lost_before.include(lost);
    }
    if (history.parents == 0) continue;

    history.rule = step.rule;
    history.operation = step.operation;
    history.arguments = step.arguments;
    history.source_shape = step.source_shape;
    history.route = step.route;
    history.output_count = step.output_count;
    history.output = step.output;
    history.saved_result = saved(step.saved_result);
    for (std::size_t edge = 0; edge < step.edges.size(); ++edge)
      history.edges[edge].saved = saved(step.edges[edge].saved);
    if (step.route == Route::fork || step.route == Route::closed_fork) {
      for (std::int64_t& skipped : history.arguments) skipped = histories[skipped]->sequence;
    }
    if (!step.make_custom) continue;
    std::vector<Var> vars;
    vars.reserve(step.custom_vars.size());
    for (const auto& [value, own, has_axes] : step.custom_vars) {
      vars.emplace_back(values[value].node(), histories.at_or_null(own), has_axes);
    }
    history.custom = step.make_custom(vars);
  }
  // The traced call freed history, so a later gradient from an output to an input must raise, as it would have.
  for (const Var& input : inputs) {
    if (lost.last == 0 || input.history() == nullptr) continue;
    input.history()->lost_after_earlier.include(std::exchange(input.history()->lost_after, lost));
  }
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const auto& [value, history, has_axes] = trace_.outputs[output];
    outputs[output] = Var(outputs[output].node(), histories.at_or_null(history), has_axes);
  }
}

}  // namespace jute
