/// A store's entries as one file to ship. It holds keys and no paths, so nothing in it can lead out of a store.
#pragma once

#include <filesystem>
#include <span>

#include "cache/blob_store.h"

namespace jute::cache {

/// Replaces `path` once all is written. Throws if an entry has a Fault.
void write_archive(const std::filesystem::path& path, const BlobStore& store, std::span<const Entry> entries);

/// Adds the entries to `store`. An archive that is damaged or cut short throws, and adds none.
void read_archive(const std::filesystem::path& path, const BlobStore& store);

}  // namespace jute::cache
