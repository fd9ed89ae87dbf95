#include "runtime/cuda/executable.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/cuda/fault_reports.h"
#include "runtime/cuda/kernel_store.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/stats.h"

namespace jute::cuda {
namespace {

constexpr std::size_t kLeastGraphSize = 4;
constexpr std::size_t kMostGraphs = 4;

Dim3 dim3_of(const auto& counts) {
  ensure(std::ranges::all_of(counts, [](auto count) { return count > 0 && std::in_range<int>(count); }),
         "a launch's counts fit the driver's");
  return {static_cast<unsigned>(counts[0]), static_cast<unsigned>(counts[1]), static_cast<unsigned>(counts[2])};
}

std::size_t workspace_bytes_of(std::span<const Launch> launches) {
  std::size_t bytes = 0;
  for (const Launch& launch : launches) {
    const auto* library = std::get_if<Launch::Library>(&launch.work);
    if (library != nullptr) bytes = std::max(bytes, library->choice->workspace_bytes());
  }
  return bytes;
}

/// Gives no memory for no bytes, which spares a small Plan the allocator.
std::span<char> allocate(std::optional<Storage>& owner, std::size_t bytes, Place place) {
  return {bytes > 0 ? owner.emplace(bytes, place).data() : nullptr, bytes};
}

}  // namespace

Executable::Executable(jit::Plan plan, Device& device)
    : device_(device), outputs_(std::move(plan.outputs)), arena_bytes_(plan.arena_bytes) {
  for (jit::Step& step : plan.steps) {
    add(step);
    step_ends_.push_back(work_.size());
  }
}

/// A library call stands before the Calls that it replaces, and its route jumps over them.
void Executable::add(jit::Step& step) {
  if (step.copy && step.copy->bytes > 0) {
    add(Launch::Copy(), std::array{step.copy->from, step.copy->to, jit::Argument{step.copy->bytes}});
  }
  const std::optional<std::size_t> packing = words_.add_packing(step);
  struct Jump {
    std::size_t from, to_call;
  };
  std::vector<Jump> jumps;
  for (std::size_t call = 0; call < step.calls.size(); ++call) {
    for (jit::LibraryCall& library : step.libraries) {
      if (library.first_call != call || !has_library_for(*library.problem)) continue;
      add(Library{LibraryCaller(library.problem), work_.size() + 1 + library.then.size()}, library.arguments);
      for (jit::Call& follower : library.then) add(follower);
      jumps.push_back({work_.size() - 1, library.end_call});
    }
    add(step.calls[call], call == 0 ? packing : std::nullopt);
    for (const auto& [from, to_call] : jumps) {
      if (to_call == call + 1) work_[from].next = work_.size();
    }
  }
}

void Executable::add(decltype(Work::kind) kind, std::span<const jit::Argument> arguments) {
  work_.push_back({std::move(kind), words_.add(arguments), arguments.size(), work_.size() + 1});
}

void Executable::add(jit::Call& call, std::optional<std::size_t> packing) {
  const auto& [blocks, threads, shared_bytes] = call.block_grid;
  const KernelLaunch launch{nullptr, dim3_of(blocks), dim3_of(threads), static_cast<unsigned>(shared_bytes)};
  const std::int64_t cost = call.compile_cost();
  add(Kernel{std::move(call.source), cost, launch, packing}, call.arguments);
}

RunResult Executable::run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) {
  const DeviceScope scope(device_);
  // The largest block first, so that it finds the same room at each replay.
  std::optional<Storage> arena_memory, workspace_memory;
  char* const arena = allocate(arena_memory, arena_bytes_, device_.place()).data();
  give_memory(outputs_, memory, device_.place());
  const PackedWeights packed(words_.weights_to_pack(), memory, arena);
  const std::vector<ValueId>& checked = words_.checked_indices();
  auto reports = checked.empty() ? nullptr : std::make_unique<FaultReports>(device_, checked);
  const std::vector<std::int64_t> words =
      words_.fill(memory, arguments, arena, packed, reports ? reports->slots() : std::span<abi::Fault>());

  Run run{words, packed, {}};
  Route route = route_between(0, work_.size(), run);
  run.workspace = allocate(workspace_memory, workspace_bytes_of(route.launches), device_.place());
  if (step_timer::is_on) {
    step_timer::start_work(device_);
    for (std::size_t start = 0; const std::size_t end : step_ends_) {
      queue(route_between(std::exchange(start, end), end, run), end, run);
      step_timer::end_work(device_);
    }
  } else if (!replay_as_graph(route, run)) {
    queue(std::move(route), work_.size(), run);
  }
  packed.commit();
  if (reports) reports->close();
  stats().kernels_launched += std::ssize(step_ends_);
  return {.later = std::move(reports)};
}

Executable::Route Executable::route_between(std::size_t start, std::size_t end, const Run& run) {
  Route route;
  std::vector<Kernel*> unloaded;
  for (std::size_t position = start, next = 0; position < end; position = next) {
    Work& work = work_[position];
    next = work.next;
    Launch launch{Launch::Copy(), work.first_word, work.word_count};
    if (auto* kernel = std::get_if<Kernel>(&work.kind)) {
      if (kernel->packing && !run.packed.needs_packing(*kernel->packing)) continue;
      if (kernel->launch.function == nullptr) unloaded.push_back(kernel);
      launch.work = &kernel->launch;
    } else if (auto* library = std::get_if<Library>(&work.kind)) {
      AlgorithmChoice* choice = library->caller.choice_for(device_, launch.words_in(run.words));
      if (choice == nullptr) {
        next = library->otherwise;
        continue;
      }
      launch.work = Launch::Library{choice, choice->rank()};
    }
    route.launches.push_back(launch);
    route.positions.push_back(position);
  }
  if (!unloaded.empty()) load(unloaded);
  return route;
}

void Executable::load(std::span<Kernel* const> kernels) const {
  std::unordered_map<std::string_view, std::size_t> positions;
  std::vector<jit::KernelSource> sources;
  for (const Kernel* kernel : kernels) {
    if (positions.emplace(kernel->source, sources.size()).second) {
      sources.push_back({kernel->source, kernel->compile_cost});
    }
  }
  const std::vector<Function> functions = load_kernels(device_, sources);
  for (Kernel* kernel : kernels) kernel->launch.function = functions[positions.at(kernel->source)];
  for (Kernel* kernel : kernels) std::string().swap(kernel->source);
}

bool Executable::replay_as_graph(const Route& route, const Run& run) {
  if (route.launches.size() < kLeastGraphSize || run.packed.fills_a_copy()) return false;
  if (const auto known = std::ranges::find(graphs_, route.launches, &PlanGraph::launches); known != graphs_.end()) {
    graphs_.splice(graphs_.begin(), graphs_, known);
  } else {
    if (graphs_.size() == kMostGraphs) graphs_.pop_back();
    graphs_.emplace_front(device_, route.launches);
  }
  return graphs_.front().replay(run.words, run.workspace.data());
}

void Executable::queue(Route route, std::size_t end, const Run& run) {
  for (std::size_t k = 0; k < route.launches.size();) {
    const Launch& launch = route.launches[k];
    const std::span<const std::int64_t> words = launch.words_in(run.words);
    if (const auto* kernel = std::get_if<Launch::Kernel>(&launch.work)) {
      with_words(**kernel, words, [&](const KernelLaunch& whole) { device_.launch(whole); });
    } else if (std::holds_alternative<Launch::Copy>(launch.work)) {
      queue_copy(words, device_.stream());
    } else if (!std::get<Launch::Library>(launch.work).choice->launch(words, run.workspace)) {
      route = route_between(std::get<Library>(work_[route.positions[k]].kind).otherwise, end, run);
      k = 0;
      continue;
    }
    ++k;
  }
}

}  // namespace jute::cuda
