// Plans every recorded Program for every target, then compiles the kernels that the cache lacks.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "jit/backend/kernel_cache.h"
#include "jit/backend/kernel_memo.h"
#include "jit/cpu/compiler.h"
#include "jit/custom/compiler.h"
#include "jit/manifest/manifest.h"
#include "jit/manifest/other_lengths.h"
#include "jit/planner.h"
#include "tools/cache/commands.h"

namespace jute::tools {
namespace {

namespace fs = std::filesystem;

/// A progress bar on the last line of stderr, shown only if that is a terminal.
class Progress {
 public:
  Progress(std::string label, std::size_t total) : label_(std::move(label)), total_(total) { draw(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void advance() {
    const std::scoped_lock lock(mutex_);
    ++done_;
    draw();
  }

  void complain(std::string_view message) {
    const std::scoped_lock lock(mutex_);
    erase();
    fmt::print(stderr, "jute-cache: {}\n", message);
  }

 private:
  void draw() const {
    constexpr std::size_t kWidth = 30;
    if (!is_shown_ || total_ == 0) return;
    fmt::print(stderr, "\r{} [{:<{}}] {}/{}", label_, std::string(kWidth * done_ / total_, '#'), kWidth, done_, total_);
  }
  void erase() const { std::fputs(is_shown_ ? "\r\033[K" : "", stderr); }

  const std::string label_;
  const std::size_t total_;
  const bool is_shown_ = isatty(STDERR_FILENO) != 0;
  std::size_t done_ = 0;
  std::mutex mutex_;
};

/// Calls `work(task, thread)` for each task. The first exception stops the rest, and is thrown again.
void run_in_parallel(std::size_t tasks, int threads, const std::function<void(std::size_t task, int thread)>& work) {
  std::atomic<std::size_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto take_tasks = [&](int thread) {
    try {
      for (std::size_t task = next++; task < tasks; task = next++) work(task, thread);
    } catch (...) {
      next = tasks;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads && std::cmp_less(thread, tasks); ++thread)
      others.emplace_back(take_tasks, thread);
    take_tasks(0);
  }
  if (failure) std::rethrow_exception(failure);
}

struct Recorded {
  /// For messages: "model.json: entries[3]".
  std::string location;
  jit::ManifestEntry entry;
  /// Whether jute made the entry up. If that cannot be planned, the user has lost nothing.
  bool is_inferred = false;
};

std::vector<std::string> sources_for(const jit::ManifestEntry& entry, const jit::Target& target,
                                     jit::KernelMemo& memo) {
  if (const auto* code = std::get_if<jit::CustomKernel>(&entry)) {
    return code->language == jit::language_of(target) ? std::vector{source_of(*code)} : std::vector<std::string>();
  }
  const auto& [program, fuse, use_tensorcore] = std::get<jit::RecordedProgram>(entry);
  const jit::Plan plan = make_plan(program, {.target = target, .fuse = fuse, .use_tensorcore = use_tensorcore}, memo);
  std::vector<std::string> sources;
  for (const jit::KernelSource& source : sources_of(plan)) sources.emplace_back(source.text);
  return sources;
}

/// The work for one target.
class Prewarming {
 public:
  Prewarming(const cache::BlobStore& store, const jit::Target& target, int jobs)
      : store_(store),
        target_(target),
        compiler_(jit::compiler_for(target)),
        code_compiler_(jit::code_compiler(target)),
        jobs_(jobs) {}

  bool run(std::span<const Recorded> recorded) {
    const auto start = std::chrono::steady_clock::now();
    plan(recorded);
    std::vector<const Kernels::value_type*> missing;
    for (const auto& kernel : kernels_) {
      if (!is_cached(kernel.first)) missing.push_back(&kernel);
    }
    compile(missing);
    // The mark that this target is prewarmed is written last, so that no process chooses the target while its kernels
    // are still being written.
    if (compiled_ + kernels_.size() > missing.size() && !is_cached(compiler_.prewarmed_key())) {
      store_.write(compiler_.prewarmed_key(), jit::encode({.target = compiler_.target}));
    }

    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    fmt::print("{}: {} for {}: {} compiled, {} already cached{} ({:.1f} s)\n", compiler_.target,
               counted(kernels_.size(), "kernel"),
               counted(std::ranges::count(recorded, false, &Recorded::is_inferred), "program"), compiled_.load(),
               kernels_.size() - missing.size(), failed_ == 0 ? "" : fmt::format(", {} failed", failed_.load()),
               time.count());
    std::fflush(stdout);
    return failed_ == 0;
  }

 private:
  struct Kernel {
    std::string source;
    const Recorded* origin;
  };
  using Kernels = std::map<cache::Key, Kernel>;

  const jit::Compiler& compiler_of(const Recorded& recorded) const {
    return std::holds_alternative<jit::CustomKernel>(recorded.entry) ? code_compiler_ : compiler_;
  }

  void plan(std::span<const Recorded> recorded) {
    Progress progress(compiler_.target + ": planning", recorded.size());
    std::vector<jit::KernelMemo> memos(jobs_);
    std::mutex mutex;
    run_in_parallel(recorded.size(), jobs_, [&](std::size_t task, int thread) {
      try {
        for (std::string& source : sources_for(recorded[task].entry, target_, memos[thread])) {
          const cache::Key key = compiler_of(recorded[task]).key_of(source);
          const std::scoped_lock lock(mutex);
          kernels_.try_emplace(key, Kernel{std::move(source), &recorded[task]});
        }
      } catch (const std::exception& error) {
        if (!recorded[task].is_inferred) {
          ++failed_;
          progress.complain(
              fmt::format("{}: cannot be planned for {}: {}", recorded[task].location, compiler_.target, error.what()));
        }
      }
      progress.advance();
    });
  }

  void compile(std::span<const Kernels::value_type* const> missing) {
    Progress progress(compiler_.target + ": compiling", missing.size());
    run_in_parallel(missing.size(), jobs_, [&](std::size_t task, int /*thread*/) {
      const auto& [key, kernel] = *missing[task];
      try {
        store_.write(
            key, jit::encode({compiler_.target, kernel.source, compiler_of(*kernel.origin).compile(kernel.source)}));
        ++compiled_;
      } catch (const jit::CompileError& error) {
        ++failed_;
        progress.complain(fmt::format("{}: {}", kernel.origin->location, error.what()));
      }
      progress.advance();
    });
  }

  /// Whether the store has `key`. An entry that a running program wrote is private to its user, so this also makes it
  /// readable to the store's readers.
  bool is_cached(const cache::Key& key) const {
    const std::optional<std::string> blob = store_.get(key);
    if (blob) store_.share(key, *blob);
    return blob.has_value();
  }

  const cache::BlobStore& store_;
  const jit::Target target_;
  const jit::Compiler compiler_, code_compiler_;
  const int jobs_;
  Kernels kernels_;
  std::atomic<std::size_t> compiled_ = 0, failed_ = 0;
};

}  // namespace

bool prewarm(const cache::BlobStore& store, std::span<const fs::path> manifests, std::span<const jit::Target> targets,
             int jobs) {
  std::vector<Recorded> recorded;
  for (const fs::path& manifest : manifests) {
    std::size_t position = 0;
    for (jit::ManifestEntry& entry : jit::read_manifest(manifest)) {
      recorded.push_back({fmt::format("{}: entries[{}]", manifest.native(), position++), std::move(entry)});
    }
    if (position == 0) {
      fmt::print(stderr, "jute-cache: warning: {} is empty; no result was read or synced while it was recorded\n",
                 manifest.native());
    }
  }
  std::vector<const jit::ManifestEntry*> entries;
  entries.reserve(recorded.size());
  for (const Recorded& each : recorded) entries.push_back(&each.entry);
  for (jit::RecordedProgram& program : jit::at_other_lengths(entries)) {
    recorded.push_back({"another length of a recorded program", std::move(program), true});
  }
  bool succeeded = true;
  for (const jit::Target& target : targets) succeeded &= Prewarming(store, target, jobs).run(recorded);
  return succeeded;
}

}  // namespace jute::tools
