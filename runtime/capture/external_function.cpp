#include "runtime/capture/external_function.h"

#include <fmt/core.h>

#include <utility>

#include "jit/passes/fusion/layout.h"
#include "runtime/data.h"
#include "runtime/device/step_timer.h"
#include "runtime/graph/tape.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

std::size_t size_in_bytes(Dtype dtype, const Shape& shape) { return shape.numel() * size_of(dtype); }

std::shared_ptr<Storage> storage_of(const ExternalFunction::Memory& memory, std::size_t bytes, Place place) {
  if (memory.address == nullptr && bytes > 0) throw ValueError("a tensor has no memory");
  const Borrowing terms = memory.packed_forms ? Borrowing::constant : Borrowing::unchanging;
  auto storage = std::make_shared<Storage>(std::shared_ptr<void>(memory.address, [](void*) {}), bytes, place, terms);
  storage->packed_forms = memory.packed_forms;
  return storage;
}

}  // namespace

ExternalFunction::ExternalFunction(std::vector<Input> inputs, const Body& body, Place place)
    : inputs_(std::move(inputs)), place_(place), replay_(record(body), /*replaces_inputs=*/true) {
  const Trace& trace = replay_.trace();
  for (const Trace::Tensor& output : trace.outputs) {
    output_bytes_.push_back(size_in_bytes(trace.values[output.value].dtype, trace.values[output.value].shape));
  }
  if (std::ranges::any_of(trace.values, [](const Trace::Value& value) { return value.call != Trace::kNone; })) {
    if (place != kHost) throw CaptureError("jute computes it only on the CPU");
    return;
  }
  jit::Routine routine = routine_of(trace, constants_);
  gives_verdict_ = place != kHost && !routine.checks.empty();
  if (gives_verdict_) {
    add_verdict(routine);
    output_bytes_.push_back(size_of(Dtype::boolean));
  }
  runner_.emplace(std::move(routine));
}

Trace ExternalFunction::record(const Body& body) const {
  const GraphLock lock;
  const Tape::Pause outer;
  Tape tape(true);
  const auto no_value = std::make_exception_ptr(CaptureError("the value of a tensor is read while it is traced"));
  std::vector<Var> placeholders;
  for (const auto& [type, place] : inputs_) {
    Node* node = make_node({}, type.dtype, type.shape);
    node->failure = no_value;
    tape.add_input(placeholders.emplace_back(node, nullptr));
  }
  std::vector<Var> outputs;
  {
    const GraphUnlock unlock;
    outputs = body(placeholders);
  }
  for (Var& output : outputs) output = output.stopped();
  Trace trace = tape.finish(outputs);
  if (!tape.obstacle().empty()) throw CaptureError(fmt::format("the function {}", tape.obstacle()));
  return trace;
}

void ExternalFunction::operator()(std::span<const Memory> inputs, std::span<void* const> outputs,
                                  Precision precision) const {
  ensure(inputs.size() == inputs_.size() && outputs.size() == output_bytes_.size(), "each tensor is given");
  Storages given, wanted;
  given.reserve(inputs.size() + constants_.size());
  for (const auto& [type, place] : inputs_) {
    given.push_back(storage_of(inputs[given.size()], size_in_bytes(type.dtype, type.shape), place));
  }
  for (void* output : outputs) wanted.push_back(storage_of({output}, output_bytes_[wanted.size()], place_));
  if (!runner_ || (step_timer::is_on && place_ == kHost)) return run_through_graph(given, wanted);

  const GraphLock lock;
  given.insert(given.end(), constants_.begin(), constants_.end());
  Device& device = device_at(place_);
  jit::PlanOptions options = device.plan_options();
  options.use_tensorcore = precision.tf32_products;
  options.convolutions_use_tensorcore = precision.tf32_convolutions;
  if (const std::optional<IndexFault> fault = runner_->run_into(wanted, given, device, options)) {
    throw IndexError(fmt::format("{}: index {} is out of range for an axis of size {}",
                                 runner_->routine().checks.at(fault->value), fault->index, fault->size));
  }
}

void ExternalFunction::run_through_graph(const Storages& inputs, const Storages& outputs) const {
  const Tape::Pause outer;
  std::vector<Var> results;
  {
    const GraphLock lock;
    std::vector<Var> operands;
    for (const auto& [type, place] : inputs_) {
      Node* node = make_node({}, type.dtype, type.shape);
      node->storage = inputs[operands.size()];
      operands.emplace_back(node, nullptr);
    }
    results = replay_(operands, {});
  }
  sync(results, false);
  for (std::size_t k = 0; k < results.size(); ++k) read_into(results[k], outputs[k]->data());
}

std::vector<int> natural_inner_axes(std::span<const Var> vars) {
  const GraphLock lock;
  Program program = program_of(vars);
  for (Value& value : program.values) value.kept = false;
  const jit::Layouts layouts(program);
  std::vector<int> axes;
  for (const Var& var : vars)
    axes.push_back(var.node()->is_pending() ? layouts.inner_axis(var.node()->value_id) : var.rank() - 1);
  return axes;
}

}  // namespace jute
