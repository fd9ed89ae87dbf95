/// The commands of `jute-cache`. Each prints its result, and throws if it cannot go on. `prewarm` and `verify` go on
/// past a bad kernel, and return false if one remains.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "cache/blob_store.h"
#include "jit/target.h"

namespace jute::tools {

bool prewarm(const cache::BlobStore& store, std::span<const std::filesystem::path> manifests,
             std::span<const jit::Target> targets, int jobs);

enum class Style : std::uint8_t { text, json };

void list(const cache::BlobStore& store, Style style);
void stats(const cache::BlobStore& store, Style style);
/// `key` may be any prefix that matches only one kernel.
void show(const cache::BlobStore& store, std::string_view key, Style style);

bool verify(const cache::BlobStore& store, bool repair);
void prune(const cache::BlobStore& store, std::uint64_t max_bytes);

void export_archive(const cache::BlobStore& store, const std::filesystem::path& archive);
void import_archive(const cache::BlobStore& store, const std::filesystem::path& archive);

/// Prints what a file from `jt.export` holds.
void inspect(const std::filesystem::path& function, Style style);

/// "1.5 MiB".
std::string readable(std::uint64_t bytes);
/// "1 kernel", "2 kernels".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace jute::tools
