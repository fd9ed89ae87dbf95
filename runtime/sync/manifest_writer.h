/// Writing what runs into manifests, for `jute-cache prewarm`. JUTE_RECORD names one that is open all along.
#pragma once

#include <filesystem>

#include "jit/manifest/manifest.h"

namespace jute {

/// While it lives, each distinct Program that any thread runs is added to a manifest. That happens before the Program
/// runs, so nothing is lost however the process ends.
class Recording {
 public:
  /// Throws if the file is not a manifest, or cannot be written.
  explicit Recording(const std::filesystem::path& manifest);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();
};

/// Its first call opens JUTE_RECORD's manifest.
bool is_recording();

/// These do nothing unless `is_recording()`.
void record_program(const Program& program);
void record_code(const jit::CustomKernel& code);

}  // namespace jute
