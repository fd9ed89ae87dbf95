// A blob is the line "kernel SOURCE_BYTES TARGET", then the source, then the binary.
#include "jit/backend/kernel_cache.h"

#include <fmt/core.h>

#include <charconv>

namespace jute::jit {
namespace {

constexpr std::string_view kTag = "kernel ";

}  // namespace

std::string encode(const CachedKernel& kernel) {
  return fmt::format("{}{} {}\n{}{}", kTag, kernel.source.size(), kernel.target, kernel.source, kernel.binary);
}

std::optional<CachedKernel> decode_kernel(std::string_view blob) {
  const std::size_t line_end = blob.find('\n');
  if (!blob.starts_with(kTag) || line_end == std::string_view::npos) return std::nullopt;
  const std::string_view rest = blob.substr(line_end + 1);
  std::size_t source_bytes = 0;
  const auto [space, error] = std::from_chars(&blob[kTag.size()], &blob[line_end], source_bytes);
  if (error != std::errc{} || *space != ' ' || source_bytes > rest.size()) return std::nullopt;
  return CachedKernel{{space + 1, &blob[line_end]}, rest.substr(0, source_bytes), rest.substr(source_bytes)};
}

}  // namespace jute::jit
