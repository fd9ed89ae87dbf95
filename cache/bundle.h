/// A file of checksummed blobs that are used where they lie, through a mapping.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace jute::cache {

/// Writes `blobs` after `signature`, into a file that replaces `path` once it is complete.
void write_bundle(const std::filesystem::path& path, std::string_view signature,
                  std::span<const std::string_view> blobs);

/// Returns the blobs in the `bytes` of a bundle. Each starts at a multiple of 64 bytes. If any byte is wrong, this
/// throws std::invalid_argument, whose message can follow the file's name.
std::vector<std::string_view> blobs_of(std::string_view bytes, std::string_view signature);

}  // namespace jute::cache
