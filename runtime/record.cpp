#include "runtime/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "runtime/device/step_timer.h"
#include "runtime/graph/history.h"
#include "runtime/graph/node.h"
#include "runtime/graph/tape.h"
#include "runtime/nan_check.h"
#include "runtime/process/embedder.h"
#include "runtime/process/flags.h"
#include "runtime/process/generator.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"
#include "runtime/sync/faults.h"
#include "runtime/sync/opaque_call.h"
#include "runtime/sync/profiler.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

/// A derivation this long is not cheap, however small its sources.
constexpr int kDeepestCheapValue = 256;
constexpr std::int64_t kLongHistory = 500'000;

/// Sets `source_numel` and `depth`.
void note_sources(Node& node) {
  if (node.operation.kind == Kind::coordinate) node.source_numel = node.shape[__builtin_ctz(node.operation.axes.bits)];
  if (node.operands.empty() || node.is_costly() || node.operation.prim == Prim::philox) return;
  std::int64_t numel = 0;
  int depth = 0;
  for (const Node* operand : node.operands) {
    // A reindex lays its operands side by side, as a concat does.
    numel =
        node.operation.kind == Kind::reindex ? numel + operand->source_numel : std::max(numel, operand->source_numel);
    depth = std::max(depth, operand->depth + 1);
  }
  if (depth > kDeepestCheapValue) return;
  node.source_numel = std::min(node.source_numel, numel);
  node.depth = depth;
}

[[noreturn]] void refuse_complex(const Operation& operation, Dtype dtype) {
  const std::string_view op =
      info_of(operation.kind).has_combine ? name_of(operation.combine) : name_of(operation.kind);
  throw TypeError(fmt::format("{}: expected real numbers, not {}", op, name_of(dtype)));
}

Node* make_value(const Operation& operation, Dtype dtype, const Shape& shape, const Operands& operands,
                 const Arguments& arguments) {
  if (is_complex(dtype) && operation.kind != Kind::reshape) refuse_complex(operation, dtype);
  Node* node = make_node(operation, dtype, shape);
  if (node->source_numel == 0) {
    settle(*node, std::make_shared<Storage>(0));
  } else if (operation.kind == Kind::reshape && operands[0]->node()->storage) {
    settle(*node, operands[0]->node()->storage);
  } else {
    node->arguments = arguments;
    node->in_gradient = in_gradient_rule();
    for (const Var* operand : operands) add_operand(*node, *operand->node());
    note_sources(*node);
  }
  if (Tape* tape = Tape::current()) tape->note_node(*node, operation, operands, arguments);
  return node;
}

void warn_of_long_history() {
  static constinit bool warned = false;
  if (stats().history_length < kLongHistory || std::exchange(warned, true)) return;
  const std::string site = embedder().call_site();
  const GraphUnlock unlock;
  embedder().warn(fmt::format(
      "{}{}the history of {} operators is being kept for a gradient, and memory grows with it. If none is needed, run "
      "this under jt.no_grad(), or call stop_grad() on the Var that is carried from step to step",
      site, site.empty() ? "" : ": ", kLongHistory));
}

bool is_exposed(const Var* var) { return var->node()->is_exposed(); }

Var as_varying(Var scalar, const Varying& varying) {
  Tape* tape = Tape::current();
  if (tape != nullptr && scalar.numel() > 0) tape->value_of(*scalar.node())->varying = varying;
  return scalar;
}

void finish_recording(const Var& var) {
  ++stats().ops_recorded;
  if (Tape::is_dry()) return;
  if (step_timer::is_on) profiler::note_recorded(*var.node());
  warn_of_long_history();
  if (flags().lazy_execution) {
    flush_if_due(*var.node());
  } else {
    sync_eagerly(var);
  }
}

[[gnu::always_inline]] inline Var record_as_given(const Operation& operation, Dtype dtype, const Shape& shape,
                                                  const Operands& operands, GradientRule rule,
                                                  const Arguments& arguments) {
  Node* node = make_value(operation, dtype, shape, operands, arguments);
  Var var(node, make_history(*node, operands, rule, operation, arguments), !shape.empty());
  finish_recording(var);
  if (flags().check_nan && !Tape::is_dry()) check_for_new_nan(operation, var, operands);
  return var;
}

/// Operands in exposed memory are copied. But an operator that picks a small part of one runs at once instead, so that
/// a row of a huge mapped file costs a row.
Var record_on_exposed(const Operation& operation, Dtype dtype, const Shape& shape, const Operands& operands,
                      GradientRule rule, const Arguments& arguments) {
  const bool runs_now = operation.kind == Kind::reindex && is_exposed(operands[0]) &&
                        2 * shape.numel() <= operands[0]->numel() && Tape::current() == nullptr;
  std::vector<Var> frozen_operands;
  for (const Var* operand : operands) {
    frozen_operands.push_back(runs_now && frozen_operands.empty() ? *operand : frozen(*operand));
  }
  Operands fixed;
  for (const Var& copy : frozen_operands) fixed.push_back(&copy);
  Var var = record_as_given(operation, dtype, shape, fixed, rule, arguments);
  if (runs_now) flush({var.node()});
  return var;
}

/// Gives the value of `var` under a new handle, with the history that `history_of` makes for its node.
template <class HistoryOf>
Var with_history(const Var& var, HistoryOf history_of) {
  const GraphLock lock;
  // Writes to lent memory must reach only one Var, so the new handle gets a copy.
  const Var value = is_exposed(&var) ? record({.kind = Kind::reshape}, var.dtype(), var.shape(), {&var}) : var;
  return {value.node(), history_of(*value.node()), var.has_axes()};
}

}  // namespace

Var frozen(const Var& var) {
  if (!is_exposed(&var)) return var;
  flush_if_due(var.node()->bytes());
  Var copy(make_node({}, var.dtype(), var.shape()), var.history(), var.has_axes());
  copy.node()->storage = var.node()->storage->frozen_copy();
  if (Tape* tape = Tape::current()) tape->note_copy(*var.node(), *copy.node());
  return copy;
}

Node* add_node(const Operation& operation, Dtype dtype, const Shape& shape, const Operands& operands,
               const Arguments& arguments) {
  return make_value(operation, dtype, shape, operands, arguments);
}

Var record(const Operation& operation, Dtype dtype, const Shape& shape, const Operands& operands, GradientRule rule,
           const Arguments& arguments) {
  const GraphLock lock;
  if (std::ranges::any_of(operands, is_exposed)) {
    return record_on_exposed(operation, dtype, shape, operands, rule, arguments);
  }
  return record_as_given(operation, dtype, shape, operands, rule, arguments);
}

std::vector<Var> record_opaque(std::shared_ptr<Opaque> opaque, std::span<const Var> inputs,
                               std::span<const TensorType> outputs) {
  ensure(!outputs.empty(), "an opaque node has an output");
  const GraphLock lock;
  std::vector<Var> frozen_operands;
  std::ranges::transform(inputs, std::back_inserter(frozen_operands), frozen);
  const auto call = std::make_shared<OpaqueCall>(std::move(opaque), outputs);
  std::vector<Var> results;
  for (const auto& [dtype, shape] : outputs) {
    Node* node = make_node({.kind = Kind::opaque, .has_effects = call->opaque->has_effects()}, dtype, shape);
    node->call = call;
    node->arguments = {std::ssize(results)};
    for (const Var& input : frozen_operands) add_operand(*node, *input.node());
    results.emplace_back(node, nullptr, !shape.empty());
  }
  if (Tape* tape = Tape::current()) tape->note_opaque(call->opaque, frozen_operands, results);
  if (call->opaque->has_effects()) queue_effect(*results[0].node());
  finish_recording(results[0]);
  if (flags().check_nan && !Tape::is_dry()) {
    Operands operands;
    for (const Var& input : inputs) operands.push_back(&input);
    for (const Var& result : results) check_for_new_nan({.kind = Kind::opaque}, result, operands);
  }
  return results;
}

Var record_scalar(Dtype dtype, std::int64_t bits, const Shape& shape) {
  const GraphLock lock;
  return {make_value({.kind = Kind::scalar}, dtype, shape, {}, {bits}), nullptr, !shape.empty()};
}

Var record_number(Dtype dtype, double number, const Shape& shape, const Varying& varying) {
  const GraphLock lock;
  return as_varying(record_scalar(dtype, varying.bits_of(number, dtype), shape), varying);
}

Draw record_draw() {
  const GraphLock lock;
  const auto word = [](std::uint64_t bits) { return record_scalar(Dtype::uint64, static_cast<std::int64_t>(bits)); };
  Draw draw{word(generator().draws++), word(generator().seed)};
  if (Tape* tape = Tape::current()) {
    as_varying(draw.number, tape->note_draw());
    as_varying(draw.seed, {Varying::Kind::seed});
  }
  return draw;
}

Var record_checked_index(std::string_view op, const Var& index, std::int64_t size) {
  const std::string site = embedder().call_site();
  const GraphLock lock;
  const Var given = frozen(index), limit = record_scalar(index.dtype(), size);
  const Operation operation{.kind = Kind::elementwise, .prim = Prim::checked_index};
  Var var(make_value(operation, index.dtype(), index.shape(), {&given, &limit}, {}), nullptr, index.has_axes());
  var.node()->call_site =
      std::make_shared<const CallSite>(CallSite{site.empty() ? std::string(op) : fmt::format("{} at {}", op, site)});
  if (Tape* tape = Tape::current(); tape != nullptr && var.numel() > 0) {
    tape->value_of(*var.node())->call_site = var.node()->call_site->text;
  }
  finish_recording(var);
  return var;
}

// These members of Var stand here because they may record a copy.

Var Var::detached() const {
  return with_history(*this, [](Node& node) { return make_history(node, {}); });
}

Var Var::stopped() const {
  return with_history(*this, [](Node&) -> History* { return nullptr; });
}

Var Var::alias() const {
  return with_history(*this, [this](Node& node) { return make_history(node, {this}, {pass_through}); });
}

}  // namespace jute
