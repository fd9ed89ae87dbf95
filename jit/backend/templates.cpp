#include "jit/backend/templates.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace jute::jit {

std::string templates_hash(std::string_view folder) {
  const std::string prefix = fmt::format("codegen_templates/{}/", folder);
  std::string all;
  for (const auto& [path, text] : template_files()) {
    const bool is_shared = path.find('/') == path.rfind('/');
    if (is_shared || path.starts_with(prefix)) all.append(path).append(1, '\0').append(text).append(1, '\0');
  }
  const XXH128_hash_t hash = XXH3_128bits(all.data(), all.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace jute::jit
