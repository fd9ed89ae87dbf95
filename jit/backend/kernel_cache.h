/// How kernels lie in a BlobStore. The runtime and `jute-cache` agree through this.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cache/blob_store.h"
#include "jit/target.h"

namespace jute::jit {

/// One target's compiler, whatever the processor.
struct Compiler {
  /// As `jute-cache --target` takes it: "x86-64-v3", "sm_90".
  std::string target;
  /// All that decides a binary besides its source.
  std::string identity;
  /// Thread-safe.
  std::function<std::string(std::string_view source)> compile;

  [[nodiscard]] cache::Key key_of(std::string_view source) const { return cache::key_of({target, identity, source}); }
  /// The key of the entry which says that the cache was prewarmed by this compiler. It holds an empty CachedKernel.
  [[nodiscard]] cache::Key prewarmed_key() const { return cache::key_of({target, identity}); }
};

Compiler compiler_for(const Target& target);

/// An entry's parts, which point into its blob. The source is there to be shown.
struct CachedKernel {
  std::string_view target, source, binary;

  [[nodiscard]] bool marks_prewarmed() const { return binary.empty(); }
};

std::string encode(const CachedKernel& kernel);
/// Nothing for a blob that another version of jute wrote.
std::optional<CachedKernel> decode_kernel(std::string_view blob);

}  // namespace jute::jit
