/// The key and the format of a kernel in the cache on disk, which the runtime and `jute-cache` share.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cache/blob_store.h"

namespace jute::jit {

/// One target's compiler, behind a type that is the same for all targets.
struct Compiler {
  /// The name that `jute-cache --target` takes: "x86-64-v3", "sm_90".
  std::string target;
  /// Everything that decides a binary besides its source.
  std::string identity;
  /// Returns the binary, or throws CompileError. Thread-safe.
  std::function<std::string(std::string_view source)> compile;

  [[nodiscard]] cache::Key key_of(std::string_view source) const { return cache::key_of({target, identity, source}); }
  /// The key of the entry which says that the cache was prewarmed by this compiler. It holds an empty CachedKernel.
  [[nodiscard]] cache::Key prewarmed_key() const { return cache::key_of({target, identity}); }
};

/// The parts of a cache entry, which point into its blob. The source is stored only so that it can be shown.
struct CachedKernel {
  std::string_view target, source, binary;

  [[nodiscard]] bool marks_prewarmed() const { return binary.empty(); }
};

std::string encode(const CachedKernel& kernel);
/// Returns nullopt for a blob that another version of jute wrote.
std::optional<CachedKernel> decode_kernel(std::string_view blob);

}  // namespace jute::jit
