/// The stored list of what a program ran, from which its kernels can be compiled for any target.
///
/// It is JSON, laid out in docs/deploying.md. Every later release must read it: names are never reused or dropped, and
/// a new field needs a new version.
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

/// Throws ValueError, with the file and the place, unless every entry is fit for the planner. Throws
/// cache::FileError if the file cannot be read.
std::vector<ManifestEntry> read_manifest(const std::filesystem::path& path);

/// Makes the file, or checks the one that is there as `read_manifest` does.
void open_manifest(const std::filesystem::path& path);

/// One line of JSON, which is equal for equal entries.
std::string to_json(const ManifestEntry& entry);

/// Adds the entry that `to_json` gave, unless it is there. Any number of processes may do so at once, and may die.
void add_to_manifest(const std::filesystem::path& path, std::string_view entry);

}  // namespace jute::jit
