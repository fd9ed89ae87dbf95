#include "runtime/cuda/executable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "runtime/cuda/fault_reports.h"
#include "runtime/cuda/kernel_store.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/stats.h"

namespace jute::cuda {
namespace {

/// The device starts on a graph only when all of it is patched, so a chain must not be too long.
constexpr std::size_t kLongestChain = 100;

}  // namespace

Executable::Executable(jit::Plan plan, Device& device)
    : device_(device),
      outputs_(std::move(plan.outputs)),
      arena_bytes_(plan.arena_bytes),
      steps_(std::ssize(plan.steps)) {
  const DeviceScope scope(device);
  for (jit::Step& step : plan.steps) {
    add(step);
    if (step_timer::is_on) work_.emplace_back(StepEnd());
  }
  std::vector<Kernels*> runs;
  for (auto& work : work_) {
    if (auto* kernels = std::get_if<Kernels>(&work)) runs.push_back(kernels);
  }
  load(runs);
}

void Executable::add(jit::Step& step) {
  if (step.copy) {
    work_.emplace_back(Copy{words_.add(std::array{step.copy->from, step.copy->to, jit::Argument{step.copy->bytes}})});
  }
  std::size_t next = 0;
  const auto add_calls_before = [&](std::size_t end) {
    for (; next < end; ++next) {
      auto* run = work_.empty() ? nullptr : std::get_if<Kernels>(&work_.back());
      if (run == nullptr || run->unloaded.size() == kLongestChain) run = &std::get<Kernels>(work_.emplace_back());
      run->unloaded.push_back(kernel_of(step.calls[next]));
    }
  };
  for (const jit::LibraryCall& call : step.libraries) {
    if (call.first_call < next) continue;  // Another library call has already replaced these Calls.
    std::unique_ptr<LibraryRoutine> routine = prepare_routine(device_, *call.problem);
    if (!routine) continue;
    add_calls_before(call.first_call);
    workspace_bytes_ = std::max(workspace_bytes_, routine->workspace_bytes());
    Library library{std::move(routine), words_.add(call.arguments), call.arguments.size(), {}};
    for (; next < call.end_call; ++next) library.fallback.unloaded.push_back(kernel_of(step.calls[next]));
    work_.emplace_back(std::move(library));
  }
  add_calls_before(step.calls.size());
}

Executable::Kernel Executable::kernel_of(jit::Call& call) {
  const std::int64_t cost = call.compile_cost();
  return {std::move(call.source), cost, call.block_grid, words_.add(call.arguments), call.arguments.size()};
}

void Executable::load(std::span<Kernels* const> runs) const {
  std::unordered_map<std::string_view, std::size_t> positions;
  std::vector<jit::KernelSource> sources;
  for (const Kernels* run : runs) {
    for (const Kernel& kernel : run->unloaded) {
      if (positions.emplace(kernel.source, sources.size()).second) {
        sources.push_back({kernel.source, kernel.compile_cost});
      }
    }
  }
  const std::vector<Function> functions = load_kernels(device_, sources);
  for (Kernels* run : runs) {
    run->chain = std::make_unique<LaunchChain>(device_);
    for (const auto& [source, compile_cost, grid, first_word, word_count] : run->unloaded) {
      run->chain->add(functions[positions.at(source)], grid, first_word, word_count);
    }
  }
  for (Kernels* run : runs) run->unloaded = std::vector<Kernel>();
}

RunResult Executable::run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) {
  const DeviceScope scope(device_);
  // The largest block first, so that it finds the same room at each replay.
  std::optional<Scratch> arena, workspace;
  if (arena_bytes_ > 0) arena.emplace(device_, arena_bytes_);
  if (workspace_bytes_ > 0) workspace.emplace(device_, workspace_bytes_);
  for (const auto& [value, bytes, donor] : outputs_) {
    memory[value] = donor ? memory[*donor] : std::make_shared<Storage>(bytes, device_.place());
  }
  const std::vector<ValueId>& checked = words_.checked_indices();
  auto reports = checked.empty() ? nullptr : std::make_unique<FaultReports>(device_, checked);
  const std::vector<std::int64_t> words = words_.fill(memory, arguments, arena ? arena->data() : nullptr,
                                                      reports ? reports->slots() : std::span<abi::Fault>());

  if (step_timer::is_on) step_timer::start_work(device_);
  for (auto& work : work_) {
    if (std::holds_alternative<StepEnd>(work)) {
      step_timer::end_work(device_);
    } else if (const auto* kernels = std::get_if<Kernels>(&work)) {
      kernels->chain->run(words.data());
    } else if (const auto* copy = std::get_if<Copy>(&work)) {
      const std::int64_t* given = &words[copy->first_word];
      device_.copy(std::bit_cast<void*>(given[1]), std::bit_cast<void*>(given[0]), given[2]);
    } else {
      run(std::get<Library>(work), words.data(), workspace ? workspace->data() : nullptr);
    }
  }
  if (reports) reports->close();
  stats().kernels_launched += steps_;
  return {.later = std::move(reports)};
}

void Executable::run(Library& library, const std::int64_t* words, void* workspace) const {
  if (library.routine->launch({words + library.first_word, library.word_count}, workspace)) return;
  if (!library.fallback.chain) load(std::array{&library.fallback});
  library.fallback.chain->run(words);
}

}  // namespace jute::cuda
