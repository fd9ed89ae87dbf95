#include "runtime/cpu/kernel_store.h"

#include <fmt/core.h>

#include <cstring>
#include <exception>
#include <map>

#include "cache/blob_store.h"
#include "jit/cpu/compiler.h"
#include "runtime/cpu/math_library.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/flags.h"
#include "runtime/stats.h"

namespace jute {
namespace {

void* resolve(std::string_view name) {
  // LLVM calls these for copies and fills that the source does not spell.
  if (name == "memcpy") return reinterpret_cast<void*>(&std::memcpy);
  if (name == "memmove") return reinterpret_cast<void*>(&std::memmove);
  if (name == "memset") return reinterpret_cast<void*>(&std::memset);
  for (const KernelSymbol& symbol : math_symbols()) {
    if (name == symbol.name) return symbol.address;
  }
  return nullptr;
}

abi::Kernel link_kernel(std::string_view object) {
  return reinterpret_cast<abi::Kernel>(jit::link(object, "kernel", resolve));
}

/// Null on a miss.
abi::Kernel load_from(const cache::BlobStore& store, const cache::Key& key) {
  const std::optional<std::string> object = store.get(key);
  if (!object) return nullptr;
  try {
    return link_kernel(*object);
  } catch (const jit::CompileError&) {
    return nullptr;
  }
}

std::map<cache::Key, abi::Kernel>& loaded_kernels() {
  static auto& kernels = *new std::map<cache::Key, abi::Kernel>;  // Other threads may outlive main.
  return kernels;
}

using SourcesByKey = std::map<cache::Key, std::string_view>;

/// Keeps every kernel that compiles, then throws the first failure.
void compile_all(const SourcesByKey& sources, const jit::CpuTarget& target, const cache::BlobStore& store) {
  struct Job {
    cache::Key key;
    std::string_view source;
    abi::Kernel kernel = nullptr;
    std::exception_ptr failure;
  };
  std::vector<Job> jobs;
  for (const auto& [key, source] : sources) jobs.push_back({.key = key, .source = source});

  parallel_for(std::ssize(jobs), [&](std::int64_t task, int /*thread*/) {
    Job& job = jobs[task];
    try {
      const std::string object = jit::compile(job.source, target);
      job.kernel = link_kernel(object);
      ++stats().kernels_compiled;
      store.put(job.key, object);
    } catch (...) {
      job.failure = std::current_exception();
    }
  });

  for (const Job& job : jobs) {
    if (job.kernel != nullptr) loaded_kernels().emplace(job.key, job.kernel);
  }
  for (const Job& job : jobs) {
    if (job.failure) std::rethrow_exception(job.failure);
  }
}

}  // namespace

std::vector<abi::Kernel> load_kernels(std::span<const std::string> sources, const jit::CpuTarget& target) {
  const std::string identity = jit::compiler_identity(target);
  const std::filesystem::path folder = cache::default_folder();
  const cache::BlobStore store(folder);

  std::vector<cache::Key> keys;
  SourcesByKey missing;
  for (const std::string& source : sources) {
    const cache::Key key = keys.emplace_back(cache::key_of({identity, source}));
    if (loaded_kernels().contains(key) || missing.contains(key)) continue;
    if (const abi::Kernel kernel = load_from(store, key)) {
      loaded_kernels().emplace(key, kernel);
      ++stats().cache_hits;
    } else {
      missing.emplace(key, source);
    }
  }

  if (!missing.empty() && flags().forbid_compile) {
    throw std::runtime_error(fmt::format(
        "forbid_compile is set, but the cache in \"{}\" lacks {} of the kernels needed for {}. To fill it, run once "
        "without forbid_compile, with this version of jute on the same kind of CPU",
        folder.native(), missing.size(), jit::name_of(target.isa)));
  }
  compile_all(missing, target, store);

  std::vector<abi::Kernel> kernels;
  kernels.reserve(keys.size());
  for (const cache::Key& key : keys) kernels.push_back(loaded_kernels().at(key));
  return kernels;
}

}  // namespace jute
