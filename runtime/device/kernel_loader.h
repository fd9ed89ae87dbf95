/// From sources to loaded kernels, through the disk cache, for any processor.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/backend/kernel_cache.h"
#include "jit/plan/plan.h"

namespace jute {

/// One device's kernels, which stay loaded for the life of the process. Use it under the CompilerLock.
class KernelLoader {
 public:
  /// Makes a binary ready to run, or throws: CompileError if the binary is at fault, which makes a cached one a
  /// miss. It is called on the caller's thread.
  using Link = std::function<void*(std::string_view binary)>;

  /// Returns what `link` gave for each source. A kernel is looked for in memory, then in the disk cache; those still
  /// missing are compiled in parallel and stored. With `flags().forbid_compile`, a miss throws instead.
  std::vector<void*> load(std::span<const jit::KernelSource> sources, const jit::Compiler& compiler, const Link& link);

 private:
  using Sources = std::map<cache::Key, jit::KernelSource>;

  void compile_all(const Sources& sources, const jit::Compiler& compiler, const Link& link,
                   const cache::BlobStore& store);

  std::map<cache::Key, void*> loaded_;
};

/// While one lives, a KernelLoader on its thread looks among these binaries before it looks in the disk cache.
class ShippedKernels {
 public:
  using Binaries = std::map<cache::Key, std::string_view>;

  explicit ShippedKernels(const Binaries& binaries);
  ~ShippedKernels();
  ShippedKernels(const ShippedKernels&) = delete;
  ShippedKernels& operator=(const ShippedKernels&) = delete;

 private:
  const Binaries* outer_;
};

/// Returns the position of the first compiler that has prewarmed the disk cache, or 0 if none has.
std::size_t best_prewarmed(std::span<const jit::Compiler> best_first);

}  // namespace jute
