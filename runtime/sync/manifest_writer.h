/// Writing what runs into manifests, for `jute-cache prewarm`. JUTE_RECORD names one that is open all along.
#pragma once

#include <filesystem>

#include "jit/manifest/manifest.h"

namespace jute {

/// While one of these lives, each distinct Program that any thread runs is added to a manifest. That happens before the
/// Program runs, so nothing is lost however the process ends.
class ManifestWriter {
 public:
  /// Throws if the file is not a manifest, or cannot be written.
  explicit ManifestWriter(const std::filesystem::path& manifest);
  ManifestWriter(const ManifestWriter&) = delete;
  ManifestWriter& operator=(const ManifestWriter&) = delete;
  ~ManifestWriter();
};

/// Whether any manifest is open. The first call opens JUTE_RECORD's manifest.
bool is_writing_manifests();

/// These do nothing unless a manifest is open.
void add_to_manifests(const Program& program);
void add_to_manifests(const jit::CustomKernel& code);

}  // namespace jute
