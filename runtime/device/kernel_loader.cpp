#include "runtime/device/kernel_loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <stdexcept>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/device/compile_progress.h"
#include "runtime/process/flags.h"
#include "runtime/process/headroom.h"
#include "runtime/process/stats.h"
#include "runtime/process/thread_pool.h"

namespace jute {
namespace {

constexpr std::size_t kBytesToLink = std::size_t{8} << 20, kBytesToCompile = std::size_t{32} << 20;

constinit thread_local const ShippedKernels::Binaries* shipped = nullptr;

/// Returns null on a miss.
void* load_from(const cache::BlobStore& store, const cache::Key& key, const KernelLoader::Link& link) {
  if (shipped != nullptr && shipped->contains(key)) return link(shipped->at(key));
  const std::string blob = store.get(key).value_or("");
  const std::optional<jit::CachedKernel> kernel = jit::decode_kernel(blob);
  try {
    return kernel ? link(kernel->binary) : nullptr;
  } catch (const jit::CompileError&) {
    return nullptr;
  }
}

/// Returns the first lines of a source, indented for an error message.
std::string excerpt_of(std::string_view source) {
  constexpr int kLines = 24;
  std::string excerpt;
  for (int line = 0; line < kLines && !source.empty(); ++line) {
    const std::size_t length = std::min(source.find('\n'), source.size() - 1) + 1;
    excerpt.append("    ").append(source.substr(0, length));
    source.remove_prefix(length);
  }
  return source.empty() ? excerpt : excerpt + "    ...";
}

[[noreturn]] void refuse_to_compile(const cache::Key& key, std::string_view source, std::size_t others,
                                    std::string_view target, const cache::BlobStore& store) {
  std::string blob;
  throw std::runtime_error(
      fmt::format("forbid_compile (JUTE_FORBID_COMPILE) is set, but the cache in \"{3}\" lacks kernel {0} for {1}{4}: "
                  "its entry {2}.\n"
                  "To prewarm it, run this program once with JUTE_RECORD=model.json and without forbid_compile, then\n"
                  "    jute-cache prewarm model.json --target {1} --cache-dir \"{3}\"\n"
                  "with the same version of jute. The kernel is\n{5}",
                  to_string(key), target, explain(store.read(key, blob)), store.folder().native(),
                  others == 0 ? "" : fmt::format(" and {} more", others), excerpt_of(source)));
}

}  // namespace

std::vector<void*> KernelLoader::load(std::span<const jit::KernelSource> sources, const jit::Compiler& compiler,
                                      const Link& link) {
  const cache::BlobStore store(cache::default_folder());
  std::vector<cache::Key> keys;
  Sources missing;
  for (const jit::KernelSource& source : sources) {
    const cache::Key key = keys.emplace_back(compiler.key_of(source.text));
    if (loaded_.contains(key) || missing.contains(key)) continue;
    require_headroom(kBytesToLink);
    if (void* kernel = load_from(store, key, link)) {
      loaded_.emplace(key, kernel);
      ++stats().cache_hits;
    } else {
      missing.emplace(key, source);
    }
  }
  if (!missing.empty() && flags().forbid_compile) {
    refuse_to_compile(missing.begin()->first, missing.begin()->second.text, missing.size() - 1, compiler.target, store);
  }
  if (!missing.empty()) compile_all(missing, compiler, link, store);

  std::vector<void*> kernels;
  kernels.reserve(keys.size());
  for (const cache::Key& key : keys) kernels.push_back(loaded_.at(key));
  return kernels;
}

/// Keeps every kernel that compiles, then throws the first failure.
void KernelLoader::compile_all(const Sources& sources, const jit::Compiler& compiler, const Link& link,
                               const cache::BlobStore& store) {
  struct Job {
    cache::Key key;
    jit::KernelSource source;
    std::string binary;
    std::exception_ptr failure;
  };
  std::vector<Job> jobs;
  for (const auto& [key, source] : sources) jobs.push_back({.key = key, .source = source});
  require_headroom(kBytesToCompile * std::min<std::size_t>(jobs.size(), thread_count()));
  // The slowest jobs start first, so that no thread is left alone with one at the end.
  std::ranges::sort(jobs, std::greater(), [](const Job& job) { return job.source.compile_cost; });
  CompileProgress progress(jobs.size());
  std::atomic<std::size_t> started = 0;
  parallel_for(std::ssize(jobs), [&](std::int64_t /*task*/, int /*thread*/) {
    Job& job = jobs[started++];
    try {
      job.binary = compiler.compile(job.source.text);
    } catch (...) {
      job.failure = std::current_exception();
    }
    progress.finish_one();
  });

  for (Job& job : jobs) {
    if (job.failure) continue;
    try {
      loaded_.emplace(job.key, link(job.binary));
      ++stats().kernels_compiled;
      store.put(job.key, jit::encode({compiler.target, job.source.text, job.binary}));
    } catch (...) {
      job.failure = std::current_exception();
    }
  }
  for (const Job& job : jobs) {
    if (job.failure) std::rethrow_exception(job.failure);
  }
}

ShippedKernels::ShippedKernels(const Binaries& binaries) : outer_(std::exchange(shipped, &binaries)) {}

ShippedKernels::~ShippedKernels() { shipped = outer_; }

std::size_t best_prewarmed(std::span<const jit::Compiler> best_first) {
  const cache::BlobStore store(cache::default_folder());
  for (std::size_t position = 0; position < best_first.size(); ++position) {
    if (store.get(best_first[position].prewarmed_key())) return position;
  }
  return 0;
}

}  // namespace jute
