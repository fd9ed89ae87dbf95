#include "runtime/sync/opaque_call.h"

#include <unistd.h>

#include <chrono>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/device/device.h"
#include "runtime/device/step_timer.h"
#include "runtime/graph/tape.h"
#include "runtime/graph/updating_opaque.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/sync/faults.h"
#include "runtime/sync/profiler.h"

namespace jute {
namespace {

constinit std::int64_t live_calls = 0;
constinit thread_local int calls_on_this_thread = 0;

/// The opaque nodes with effects that have yet to run, oldest first. They are retained.
std::vector<Node*>& effects() {
  static auto* const never_destroyed = new std::vector<Node*>;
  return *never_destroyed;
}

/// Waits, without the graph's lock, while another thread of this process is running `call`.
void await_other_thread(const OpaqueCall& call) {
  if (call.running_on == std::this_thread::get_id()) throw ValueError("a custom operator asked for its own result");
  while (call.running_on != std::thread::id() && call.running_in == getpid()) {
    const GraphUnlock unlock;
    const Waiting waiting;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

/// Runs `call` on the operands of `node`, and leaves its results or its failure in `call`.
void execute(OpaqueCall& call, const Node& node, Place place) {
  const Place usual = current_place();
  const std::vector<Node*> operands(node.operands.begin(), node.operands.end());
  collect_fault_reports(operands, place);
  // Once the lock is released, another thread could free or move the operands, so their memory is pinned.
  std::vector<std::shared_ptr<const void>> held;
  std::vector<Tensor> inputs;
  for (const Node* operand : node.operands) {
    ensure(!operand->is_pending(), "an opaque node's operands are computed before it runs");
    if (operand->has_failed()) {
      call.failure = operand->failure;
      return;
    }
    // An operand on the Programs' device is copied rather than moved, or the next Program would have to fetch it back.
    const bool stays = operand->storage->place() == usual && place != usual;
    held.push_back(pin(stays ? operand->storage->copy_at(place) : brought_to(place, operand->storage)));
    inputs.push_back({operand->dtype, operand->shape, const_cast<void*>(held.back().get())});
  }
  std::vector<std::shared_ptr<Storage>> results;
  std::vector<Tensor> outputs;
  for (const auto& [dtype, shape] : call.types) {
    results.push_back(std::make_shared<Storage>(shape.numel() * size_of(dtype), place));
    outputs.push_back({dtype, shape, results.back()->data()});
  }
  mark_unchecked(operands, results);

  std::exception_ptr failure;
  call.running_on = std::this_thread::get_id();
  call.running_in = getpid();
  ++calls_on_this_thread;
  try {
    const Tape::Pause pause;
    const GraphUnlock unlock;
    const Waiting waiting;
    Device& device = device_at(place);
    if (step_timer::is_on) step_timer::start_work(device);
    if (place == kHost) {
      call.opaque->run(inputs, outputs);
    } else {
      device.with_context([&] { call.opaque->launch(inputs, outputs, device); });
    }
    if (step_timer::is_on) step_timer::end_work(device);
  } catch (...) {
    failure = std::current_exception();
  }
  --calls_on_this_thread;
  call.running_on = {};
  call.failure = failure;
  call.results = std::move(results);
  if (step_timer::is_on) profiler::note_opaque(node, call, inputs);
}

/// The same, but an output that is an unchanged input shares that input's memory, and is the only kind to outlast a
/// failure.
void make_results(OpaqueCall& call, const Node& node) {
  const Place place = place_of(*call.opaque);
  std::vector<std::shared_ptr<Storage>> inputs;
  for (const Node* operand : node.operands) inputs.push_back(operand->storage);
  execute(call, node, place);
  if (call.failure) call.results.assign(call.types.size(), nullptr);
  if (const auto* updating = dynamic_cast<const UpdatingOpaque*>(call.opaque.get())) {
    for (const auto& [input, output] : updating->unchanged_inputs(place)) call.results[output] = inputs[input];
  }
}

}  // namespace

OpaqueCall::OpaqueCall(std::shared_ptr<Opaque> opaque, std::span<const TensorType> types)
    : opaque(std::move(opaque)), types(types.begin(), types.end()), recorded_on(thread_serial()) {
  for (TensorType& type : this->types) {
    if (type.shape.empty()) type.shape = {1};
  }
  ++live_calls;
}

OpaqueCall::~OpaqueCall() { --live_calls; }

Place place_of(const Opaque& opaque) {
  const Place usual = current_place();
  return usual != kHost && opaque.runs_on(usual) ? usual : kHost;
}

bool has_opaque_nodes() { return live_calls > 0; }

bool in_opaque_call() { return calls_on_this_thread > 0; }

void queue_effect(Node& node) {
  effects().push_back(&node);
  retain(node);
}

std::span<Node* const> waiting_effects() { return effects(); }

void run_opaque(Node& node) {
  if (!node.is_pending()) return;
  const std::shared_ptr<OpaqueCall> call = node.call;
  await_other_thread(*call);
  if (call->opaque) make_results(*call, node);
  const std::shared_ptr<Opaque> spent = std::move(call->opaque);
  if (!node.is_pending()) return;
  if (std::shared_ptr<Storage> result = std::move(call->results[node.arguments[0]])) {
    settle(node, std::move(result));
  } else {
    settle_as_failed(node, call->failure);
  }
  if (spent || node.has_failed()) note_fault(call->failure, call->recorded_on);
  if (std::erase(effects(), &node) > 0) release(node);
}

}  // namespace jute
