#include "runtime/sync/manifest_writer.h"

#include <cstdlib>
#include <map>
#include <set>

#include "cache/blob_store.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"
#include "runtime/sync/plan_cache.h"

namespace jute {
namespace {

struct OpenManifest {
  /// Absolute, since the working folder can change.
  std::filesystem::path path;
  /// What this process has added or found there.
  std::set<cache::Key> entries;
};

OpenManifest opened(const std::filesystem::path& path) {
  jit::open_manifest(path);
  return {.path = std::filesystem::absolute(path)};
}

/// The manifest of each writer, and JUTE_RECORD's under null. Needs the graph's lock.
std::map<const ManifestWriter*, OpenManifest>& open_manifests() {
  using Manifests = std::map<const ManifestWriter*, OpenManifest>;
  static auto& manifests = *[] {  // Never destroyed: other threads may still sync at exit.
    const char* path = std::getenv("JUTE_RECORD");
    return path != nullptr && *path != '\0' ? new Manifests{{nullptr, opened(path)}} : new Manifests;
  }();
  return manifests;
}

void add(const jit::ManifestEntry& entry) {
  const std::string json = jit::to_json(entry);
  const cache::Key key = cache::key_of({json});
  const GraphLock lock;
  for (auto& [owner, manifest] : open_manifests()) {
    if (manifest.entries.contains(key)) continue;
    jit::add_to_manifest(manifest.path, json);
    manifest.entries.insert(key);
  }
}

}  // namespace

ManifestWriter::ManifestWriter(const std::filesystem::path& manifest) {
  const GraphLock lock;
  open_manifests().emplace(this, opened(manifest));
  // A Program is added only when it is planned, so a Program whose Plan is cached would be missed.
  forget_plans();
}

ManifestWriter::~ManifestWriter() {
  const GraphLock lock;
  open_manifests().erase(this);
}

bool is_writing_manifests() {
  const GraphLock lock;
  return !open_manifests().empty();
}

void add_to_manifests(const Program& program) {
  if (is_writing_manifests()) add(jit::RecordedProgram{program, !flags().no_fuse, flags().use_tensorcore});
}

void add_to_manifests(const jit::CustomKernel& code) {
  if (is_writing_manifests()) add(code);
}

}  // namespace jute
