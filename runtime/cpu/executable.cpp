#include "runtime/cpu/executable.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <string_view>
#include <unordered_map>

#include "jit/ir/sizes.h"
#include "runtime/cpu/kernel_store.h"
#include "runtime/cpu/partial_reduction.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/bytes.h"
#include "runtime/process/embedder.h"
#include "runtime/process/stats.h"
#include "runtime/process/thread_pool.h"

namespace jute::cpu {
namespace {

/// Less work than this, in vector instructions, ends before a second thread has been woken.
constexpr std::int64_t kLeastSharedWork = 1 << 14;

char* address(abi::Word word) { return std::bit_cast<char*>(word); }

abi::Tile tile_of(const jit::Grid& grid, std::int64_t number) {
  const std::int64_t across = grid.column_parts();
  const std::int64_t row_part = number / across;
  const std::int64_t column_part = number % across;
  const std::int64_t row = row_part * grid.tile_rows;
  const std::int64_t column = column_part * grid.tile_columns;
  return {row,      std::min(row + grid.tile_rows, grid.rows),
          column,   std::min(column + grid.tile_columns, grid.columns),
          row_part, column_part};
}

/// Gives the kernel of each of the Plan's sources. A Step with no epilogue has the empty source, whose kernel is null.
std::unordered_map<std::string_view, abi::Kernel> load_all(const jit::Plan& plan, const jit::CpuTarget& target) {
  const std::vector<jit::KernelSource> sources = sources_of(plan);
  const std::vector<abi::Kernel> loaded = load_kernels(sources, target);
  std::unordered_map<std::string_view, abi::Kernel> kernels{{"", nullptr}};
  for (std::size_t k = 0; k < sources.size(); ++k) kernels.emplace(sources[k].text, loaded[k]);
  return kernels;
}

}  // namespace

/// Watches for Ctrl-C. The calling thread asks the embedder now and then, between tiles, and the others read its
/// answer.
class Executable::InterruptWatch {
 public:
  bool should_stop(int thread) {
    if (thread == 0 && !stopped_) {
      const auto now = std::chrono::steady_clock::now();
      if (now - last_asked_ > std::chrono::milliseconds(200)) {
        last_asked_ = now;
        stopped_ = embedder().is_interrupted();
      }
    }
    return stopped_;
  }

 private:
  std::chrono::steady_clock::time_point last_asked_;
  std::atomic<bool> stopped_ = false;
};

Executable::Executable(jit::Plan plan, const jit::CpuTarget& target, const Device& device)
    : device_(device), outputs_(std::move(plan.outputs)), arena_bytes_(plan.arena_bytes) {
  const auto kernels = load_all(plan, target);
  const std::size_t interruptible = jit::interruptible_steps(plan.steps);
  for (const jit::Step& planned : plan.steps) {
    Step& step = steps_.emplace_back();
    const std::optional<std::size_t> packing = words_.add_packing(planned);
    if (planned.copy) {
      step.copy = words_.add(std::array{planned.copy->from, planned.copy->to, jit::Argument{planned.copy->bytes}});
    }
    if (planned.zeroing) {
      step.zeroing = words_.add(std::array{planned.zeroing->start, jit::Argument{planned.zeroing->bytes}});
    }
    const auto* epilogue = reinterpret_cast<const void*>(kernels.at(planned.epilogue));
    for (const jit::Call& call : planned.calls) {
      if (step.batches.empty() || planned.in_sequence) step.batches.emplace_back();
      Batch& batch = step.batches.back();
      const std::int64_t tiles = (batch.calls.empty() ? 0 : batch.calls.back().tiles_end) + call.grid.tiles();
      batch.calls.push_back({kernels.at(call.source), words_.add(call.arguments, epilogue), call.grid, tiles});
      batch.work += call.work;
      batch.is_interruptible = steps_.size() <= interruptible;
      // Whole pages apart, so that one thread's prefetcher never takes another's cache lines.
      scratch_bytes_ = std::max(scratch_bytes_, round_up(call.scratch_bytes, 4096));
      is_large_ |= batch.work >= kLeastSharedWork;
      if (tiles > 1 && batch.work >= kLeastSharedWork) threads_ = thread_count();
    }
    if (packing) step.batches[0].packing = packing;
    for (const jit::PartialReduction& reduction : planned.partial_reductions) {
      step.reductions.emplace_back(reduction, words_.add(std::array{reduction.partials, reduction.result}));
    }
  }
}

class Executable::Run final : public jute::Run {
 public:
  Run(const Executable& plan, std::span<const std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments)
      : plan_(plan),
        memory_(memory),
        arena_(plan.arena_bytes_),
        scratch_(plan.scratch_bytes_ * plan.threads_),
        packed_(plan.words_.weights_to_pack(), memory, arena_.data()),
        reports_(plan.words_.checked_indices().size()),
        words_(plan.words_.fill(memory, arguments, arena_.data(), packed_, reports_)) {
    each_storage(&Storage::begin_pin);
  }
  ~Run() override { each_storage(&Storage::end_pin); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  void execute() override {
    const std::optional<CoreInUse> core = plan_.is_large_ ? std::make_optional<CoreInUse>() : std::nullopt;
    plan_.threads_ > 1 ? with_threads_ready([this] { run_steps(); }) : run_steps();
  }

  RunResult finish() override {
    packed_.commit();
    stats().kernels_launched += std::ssize(plan_.steps_);
    return {.faults = faults_in(reports_, plan_.words_.checked_indices())};
  }

 private:
  void run_steps() {
    if (step_timer::is_on) step_timer::start_work(plan_.device_);
    InterruptWatch watch;
    for (const Step& step : plan_.steps_) {
      if (step.copy) copy_bytes(address(words_[*step.copy + 1]), address(words_[*step.copy]), words_[*step.copy + 2]);
      if (step.zeroing) fill_bytes(address(words_[*step.zeroing]), 0, words_[*step.zeroing + 1]);
      for (const Batch& batch : step.batches) {
        if (batch.packing && !packed_.needs_packing(*batch.packing)) continue;
        plan_.run(batch, words_.data(), scratch_.data(), watch);
      }
      for (const auto& [reduction, word] : step.reductions) {
        combine_partials(reduction, address(words_[word]), address(words_[word + 1]));
      }
      if (step_timer::is_on) step_timer::end_work(plan_.device_);
    }
  }

  void each_storage(void (Storage::*change)()) const {
    for (const std::shared_ptr<Storage>& storage : memory_) {
      if (storage) (*storage.*change)();
    }
  }

  const Executable& plan_;
  std::span<const std::shared_ptr<Storage>> memory_;
  const Storage arena_, scratch_;
  const PackedWeights packed_;
  std::vector<abi::Fault> reports_;
  const std::vector<abi::Word> words_;
};

std::unique_ptr<jute::Run> Executable::prepare(std::span<std::shared_ptr<Storage>> memory,
                                               std::span<const std::int64_t> arguments) {
  give_memory(outputs_, memory, kHost);
  return std::make_unique<Run>(*this, memory, arguments);
}

RunResult Executable::run(std::span<std::shared_ptr<Storage>> memory, std::span<const std::int64_t> arguments) {
  const std::unique_ptr<jute::Run> prepared = prepare(memory, arguments);
  prepared->execute();
  return prepared->finish();
}

void Executable::run(const Batch& batch, const abi::Word* words, char* scratch, InterruptWatch& watch) const {
  const auto run_tile = [&](std::int64_t number, int thread) {
    if (batch.is_interruptible && watch.should_stop(thread)) return;
    const Call& call = *std::ranges::upper_bound(batch.calls, number, {}, &Call::tiles_end);
    call.kernel(words + call.first_word, tile_of(call.grid, number - (call.tiles_end - call.grid.tiles())),
                scratch + (thread * scratch_bytes_));
  };
  const std::int64_t tiles = batch.calls.back().tiles_end;
  if (batch.work >= kLeastSharedWork) {
    parallel_for(tiles, run_tile);
  } else {
    for (std::int64_t number = 0; number < tiles; ++number) run_tile(number, 0);
  }
  if (batch.is_interruptible && watch.should_stop(0)) throw Interrupted();
}

}  // namespace jute::cpu
