/// A store's entries as one file to ship. An archive holds keys and no paths, so it cannot write outside a store.
#pragma once

#include <filesystem>
#include <span>

#include "cache/blob_store.h"

namespace jute::cache {

/// Writes `entries` as an archive, which replaces `path` once it is complete. Throws if an entry has a Fault.
void write_archive(const std::filesystem::path& path, const BlobStore& store, std::span<const Entry> entries);

/// Adds the archive's entries to `store`. An archive that is damaged or cut short throws, and adds none.
void read_archive(const std::filesystem::path& path, const BlobStore& store);

}  // namespace jute::cache
