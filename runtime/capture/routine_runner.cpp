#include "runtime/capture/routine_runner.h"

#include <atomic>
#include <utility>

#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/sync/plan_cache.h"

namespace jute {
namespace {

constinit std::atomic<std::int64_t> routines = 0;

RunResult run_or_queue(Executable& executable, Storages& memory, std::span<const std::int64_t> arguments) {
  if (const std::unique_ptr<Run> run = executable.prepare(memory, arguments)) {
    {
      std::optional<GraphUnlock> unlock;
      if (GraphLock::is_outermost()) unlock.emplace();
      const Waiting waiting;
      run->execute();
    }
    return run->finish();
  }
  const Waiting waiting;
  return executable.run(memory, arguments);
}

RunResult run_to_the_end(Executable& executable, Storages& memory, std::span<const std::int64_t> arguments,
                         const Device& device) {
  RunResult result = run_or_queue(executable, memory, arguments);
  if (!result.later) return result;
  const Waiting waiting;
  device.wait();
  return {.faults = result.later->faults()};
}

}  // namespace

jit::Routine routine_of(const Trace& trace, Storages& constants) {
  static_assert(Trace::kNone == jit::Routine::kUnused);
  jit::Routine routine{.inputs = trace.inputs, .draws = trace.draws};
  for (const Trace::Value& traced : trace.values) {
    const ValueId id = routine.program.size();
    const auto position = static_cast<int>(routine.arguments.size());
    const bool is_buffer = traced.operation.kind == Kind::buffer;
    Value value{traced.operation, real_type(traced.dtype), traced.shape, traced.operands, position};
    value.kept = is_buffer || traced.stops_fusion;
    if (is_complex(traced.dtype)) value.shape.push_back(2);
    routine.program.values.push_back(std::move(value));
    routine.arguments.insert(routine.arguments.end(), traced.arguments.begin(), traced.arguments.end());

    if (traced.storage) {
      routine.inputs.push_back(id);
      constants.push_back(traced.storage);
    }
    if (traced.operation.prim == Prim::checked_index) routine.checks.emplace(id, traced.call_site);
    if (!traced.varying || traced.varying->kind == Varying::Kind::number) continue;
    (traced.varying->kind == Varying::Kind::seed ? routine.seeds : routine.draw_numbers).push_back(position);
    routine.arguments[position] = traced.varying->index;
  }
  for (const Trace::Tensor& output : trace.outputs) {
    routine.outputs.push_back(output.value);
    routine.program[output.value].kept = true;
  }
  return routine;
}

RoutineRunner::RoutineRunner(jit::Routine routine) : routine_(std::move(routine)), serial_(++routines) {}

void RoutineRunner::prepare(Device& device, const jit::PlanOptions& options) const {
  executable_for(routine_.program, serial_, device, options);
}

RoutineRunner::Outcome RoutineRunner::run(std::span<const std::shared_ptr<Storage>> inputs,
                                          std::vector<std::int64_t> arguments, const Generator& first, Device& device,
                                          const jit::PlanOptions& options) const {
  set_draws(arguments, first);
  const std::shared_ptr<Executable> executable = executable_for(routine_.program, serial_, device, options);
  Storages memory = memory_with(inputs, device.place());
  const RunResult result = run_to_the_end(*executable, memory, arguments, device);

  Outcome outcome;
  if (!result.faults.empty()) outcome.fault = result.faults.front();
  for (const ValueId id : routine_.outputs) {
    const std::shared_ptr<Storage>& storage = memory[id];
    outcome.outputs.push_back(storage->is_exposed() ? storage->frozen_copy() : storage);
  }
  return outcome;
}

std::optional<IndexFault> RoutineRunner::run_into(std::span<const std::shared_ptr<Storage>> outputs,
                                                  std::span<const std::shared_ptr<Storage>> inputs, Device& device,
                                                  const jit::PlanOptions& options) const {
  std::vector<std::int64_t> arguments = routine_.arguments;
  set_draws(arguments, take_draws(routine_.draws));
  const std::shared_ptr<Executable> executable = executable_for(routine_.program, serial_, device, options);
  Storages memory = memory_with(inputs, device.place());
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (!memory[routine_.outputs[k]]) memory[routine_.outputs[k]] = outputs[k];
  }
  const RunResult result = run_or_queue(*executable, memory, arguments);
  if (!result.faults.empty()) return result.faults.front();
  // An output may have the same elements as an input or another output, and then shares its memory in the Plan.
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const std::shared_ptr<Storage>& computed = memory[routine_.outputs[k]];
    if (computed != outputs[k]) computed->copy_to(outputs[k]->data(), device.place());
  }
  return std::nullopt;
}

void RoutineRunner::set_draws(std::span<std::int64_t> arguments, const Generator& first) const {
  for (const int position : routine_.seeds) arguments[position] = static_cast<std::int64_t>(first.seed);
  for (const int position : routine_.draw_numbers) {
    arguments[position] = static_cast<std::int64_t>(first.draws + static_cast<std::uint64_t>(arguments[position]));
  }
}

Storages RoutineRunner::memory_with(std::span<const std::shared_ptr<Storage>> inputs, Place place) const {
  Storages memory(routine_.program.size());
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const ValueId id = routine_.inputs[input];
    if (id != jit::Routine::kUnused) memory[id] = brought_to(place, inputs[input]);
  }
  return memory;
}

Generator take_draws(int draws) {
  const Generator first = generator();
  generator().draws += draws;
  return first;
}

}  // namespace jute
