#include "runtime/graph/tape.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

constexpr int kNone = Trace::kNone;
constexpr std::size_t kMostValues = std::size_t{1} << 20;

bool has_history(const Var& var) { return var.history() != nullptr && !var.history()->stopped; }

/// Calls `visit` with a reference to each number of a value in `trace`, but for the values' own operands and `inputs`.
void each_use(Trace& trace, const auto& visit) {
  for (Trace::Tensor& output : trace.outputs) visit(output.value);
  for (Trace::PastStep& step : trace.histories) {
    visit(step.saved_result);
    for (Trace::PastStep::Edge& edge : step.edges) visit(edge.saved);
    for (Trace::Tensor& var : step.custom_vars) visit(var.value);
  }
  for (auto& [previous, updated] : trace.state_updates) {
    visit(previous);
    visit(updated);
  }
}

}  // namespace

constinit std::atomic<int> Tape::open_tapes_ = 0;

Tape::Tape(bool is_dry)
    : is_dry_(is_dry), last_older_node_(last_node_sequence()), last_older_history_(last_history_sequence()) {
  ensure(of_this_thread() == nullptr, "a thread has one Tape at a time");
  of_this_thread() = this;
  ++open_tapes_;
}

Tape::~Tape() {
  of_this_thread() = nullptr;
  --open_tapes_;
}

void Tape::spoil(std::string_view reason) {
  if (Tape* tape = current(); tape != nullptr && tape->obstacle_.empty()) tape->obstacle_ = reason;
}

void Tape::require_constant(const Var& var, std::string_view act) {
  const Tape* tape = current();
  if (tape == nullptr) return;
  {
    const GraphLock lock;
    const auto known = tape->ids_.find(var.node()->sequence);
    if (known != tape->ids_.end() ? !tape->varies(known->second) : tape->is_own(*var.node())) return;
  }
  const std::string site = embedder().call_site();
  throw CaptureError(fmt::format(
      "{}{}{} inside a captured or exported function, and a replay could not follow it. Return the tensor and read it "
      "outside, or choose with `where` in place of `if` and of masks",
      site, site.empty() ? "" : ": ", act));
}

void Tape::pin_number(int index) {
  if (Tape* tape = current()) tape->pinned_numbers_.insert(index);
}

bool Tape::is_own(const Node& node) const { return node.sequence > last_older_node_ && node.thread == thread_serial(); }

int Tape::add(const Node& node, Trace::Value value, bool varies) {
  if (trace_.values.size() >= kMostValues) {
    spoil("records more than a million operators");
    trace_.values.pop_back();
    varies_.pop_back();
    varies = true;
  }
  trace_.values.push_back(std::move(value));
  varies_.push_back(varies);
  return ids_[node.sequence] = static_cast<int>(trace_.values.size()) - 1;
}

void Tape::add_input(Var& var) {
  if (var.node()->is_pending() || ids_.contains(var.node()->sequence)) {
    const Node& shared = *var.node();
    const int known = id_of(&shared);
    if (shared.is_pending() || std::ranges::count(trace_.inputs, known) == 0) {
      spoil("finds a tensor again that it has stored by a computed name");
    } else {
      Node* own = make_node({}, shared.dtype, shared.shape);
      own->storage = shared.storage;
      own->failure = shared.failure;
      var = Var(own, var.history(), var.has_axes());
    }
  }
  if (var.history() != nullptr) history_ids_[var.history()->sequence] = static_cast<int>(trace_.inputs.size());
  trace_.inputs.push_back(add(*var.node(), {.dtype = var.dtype(), .shape = var.node()->shape}, true));
}

/// A node that is not known yet was made from data during the call, or else comes from a place that nobody watches.
int Tape::id_of(const Node* node) {
  if (node == nullptr) return kNone;
  if (const auto known = ids_.find(node->sequence); known != ids_.end()) return known->second;
  const bool is_constant = is_own(*node) && node->storage;
  if (!is_constant) {
    spoil(fmt::format("uses a {} tensor of shape {} that neither its arguments nor its variables lead to",
                      name_of(node->dtype), to_string(node->shape)));
  }
  std::shared_ptr<Storage> storage = node->is_exposed() ? node->storage->frozen_copy() : node->storage;
  return add(*node, {.dtype = node->dtype, .shape = node->shape, .storage = std::move(storage)}, !is_constant);
}

Trace::Value& Tape::note_node(const Node& node, const Operation& operation, const Operands& operands,
                              const Arguments& arguments) {
  if (node.shape.numel() == 0) return trace_.values[id_of(&node)];
  Trace::Value value{operation, node.dtype, node.shape, {}, arguments};
  value.in_gradient = node.in_gradient;
  bool varies = false;
  for (const Var* operand : operands) {
    const int id = id_of(operand->node());
    value.operands.push_back(id);
    varies = varies || this->varies(id);
  }
  return trace_.values[add(node, std::move(value), varies)];
}

void Tape::note_opaque(std::shared_ptr<Opaque> opaque, std::span<const Var> operands, std::span<const Var> results) {
  if (!opaque->can_repeat()) spoil(fmt::format("calls the operator class {}", opaque->name()));
  Trace::Value value{.call = static_cast<int>(trace_.calls.size())};
  for (const Var& operand : operands) value.operands.push_back(id_of(operand.node()));
  Trace::Call& call = trace_.calls.emplace_back(Trace::Call{std::move(opaque), {}});
  for (const Var& result : results) {
    const Node& node = *result.node();
    call.types.push_back({node.dtype, node.shape});
    value.operation = node.operation;
    value.dtype = node.dtype;
    value.shape = node.shape;
    value.arguments = node.arguments;
    add(node, value, true);  // The user's code may give another result each time.
  }
}

void Tape::note_copy(const Node& exposed, const Node& copy) {
  if (!is_own(exposed) || std::ranges::count(trace_.inputs, id_of(&exposed)) > 0) {
    ids_[copy.sequence] = id_of(&exposed);
  } else {
    note_loan(exposed);
  }
}

void Tape::note_state_update(const Node& previous, const Node& updated) {
  trace_.state_updates.emplace_back(id_of(&previous), id_of(&updated));
}

void Tape::note_gradient(const History& history) {
  trace_.takes_gradients = true;
  if (history.sequence <= last_older_history_ && history.parents > 0) {
    spoil("takes a gradient through a tensor that has a history from before the call");
  }
}

Trace::Value* Tape::value_of(const Node& node) {
  const auto known = ids_.find(node.sequence);
  return known == ids_.end() ? nullptr : &trace_.values[known->second];
}

Trace::Tensor Tape::tensor_of(const Var& var) {
  const auto known = has_history(var) ? history_ids_.find(var.history()->sequence) : history_ids_.end();
  return {id_of(var.node()), known == history_ids_.end() ? kNone : known->second, var.has_axes()};
}

void Tape::copy_histories(std::span<const Var> outputs) {
  std::vector<const History*> found;
  const auto visit = [&, walk = new_walk()](History* history) {
    if (history == nullptr || history_ids_.contains(history->sequence)) return;
    if (std::exchange(history->visited_in, walk) == walk) return;
    if (history->sequence <= last_older_history_) return spoil("uses a tensor that its variables do not lead to");
    found.push_back(history);
  };
  for (const Var& output : outputs) visit(has_history(output) ? output.history() : nullptr);
  for (std::size_t next = 0; next < found.size();) {
    for (const Edge& edge : found[next++]->edges) visit(edge.parent);
  }
  if (!obstacle_.empty()) return;
  std::ranges::sort(found, {}, &History::sequence);

  for (const History* history : found) {
    history_ids_[history->sequence] = static_cast<int>(trace_.inputs.size() + trace_.histories.size());
    Trace::PastStep step{.dtype = history->dtype,
                         .shape = history->shape,
                         .source_shape = history->source_shape,
                         .rule = history->rule,
                         .operation = history->operation,
                         .arguments = history->arguments,
                         .saved_result = id_of(history->saved_result),
                         .route = history->route,
                         .output_count = history->output_count,
                         .output = history->output,
                         .is_marked = history->is_marked,
                         .is_paused = history->is_paused,
                         .reads_replaced_target = history->reads_replaced_target,
                         .has_lost_ancestors = history->lost_before.last > last_older_history_};
    for (const Edge& edge : history->edges) {
      const int parent = edge.parent == nullptr ? kNone : history_ids_.at(edge.parent->sequence);
      step.edges.push_back({parent, id_of(edge.saved)});
    }
    if (history->route == Route::fork || history->route == Route::closed_fork) {
      step.arguments.clear();
      for (const std::int64_t skipped : history->arguments) {
        if (history_ids_.contains(skipped)) step.arguments.push_back(history_ids_[skipped]);
      }
    }
    if (history->custom) {
      std::vector<Var> vars;
      step.make_custom = history->custom->maker(vars);
      if (!step.make_custom) spoil("has results whose gradient passes through a Function or a hook; use no_grad");
      for (const Var& var : vars) step.custom_vars.push_back(tensor_of(var));
    }
    trace_.histories.push_back(std::move(step));
  }
}

void Tape::drop_needless_values() {
  std::vector<Trace::Value>& values = trace_.values;
  std::vector<bool> is_needed(values.size());
  each_use(trace_, [&](int id) {
    if (id != kNone) is_needed[id] = true;
  });
  for (std::size_t id = values.size(); id-- > 0;) {
    if (values[id].operation.has_effects) is_needed[id] = true;
    if (!is_needed[id]) continue;
    for (const int operand : values[id].operands) is_needed[operand] = true;
  }

  std::vector<int> new_ids(values.size(), kNone);
  const auto renumber = [&](int& id) { id = id == kNone ? kNone : new_ids[id]; };
  std::vector<Trace::Value> needed;
  for (std::size_t id = 0; id < values.size(); ++id) {
    if (!is_needed[id]) continue;
    new_ids[id] = static_cast<int>(needed.size());
    std::ranges::for_each(needed.emplace_back(std::move(values[id])).operands, renumber);
  }
  values = std::move(needed);
  each_use(trace_, renumber);
  std::ranges::for_each(trace_.inputs, renumber);
}

Trace Tape::finish(std::span<const Var> outputs) {
  copy_histories(outputs);
  for (const Var& output : outputs) trace_.outputs.push_back(tensor_of(output));
  if (obstacle_.empty()) drop_needless_values();
  return std::move(trace_);
}

}  // namespace jute
