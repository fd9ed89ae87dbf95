/// The stored list of what a program ran, from which its kernels can be compiled for any target.
///
/// A manifest is JSON, laid out in docs/deploying.md. Every later release must read it: names are never reused or
/// dropped, and a new field needs a new version.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "jit/custom/code.h"
#include "jit/ir/program.h"

namespace jute::jit {

/// A Program, and the flags that shaped its Plan.
struct RecordedProgram {
  Program program;
  bool fuse = true;
  bool use_tensorcore = false;
};

using ManifestEntry = std::variant<RecordedProgram, CustomKernel>;

/// Returns the entries. Throws ValueError, which names the file and the field, unless all are fit for the planner.
/// Throws cache::FileError if the file cannot be read.
std::vector<ManifestEntry> read_manifest(const std::filesystem::path& path);

/// Creates an empty manifest, or checks an existing one as `read_manifest` does.
void open_manifest(const std::filesystem::path& path);

/// Returns one line of JSON, which is equal for equal entries.
std::string to_json(const ManifestEntry& entry);

/// Adds the entry that `to_json` gave, unless the manifest has it. Any number of processes may do so at once, and one
/// that is killed leaves the file whole.
void add_to_manifest(const std::filesystem::path& path, std::string_view entry);

}  // namespace jute::jit
