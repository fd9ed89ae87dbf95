/// Vars whose elements stay in a file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>

#include "cache/mapping.h"
#include "runtime/graph/var.h"

namespace jute {

class MappedFile {
 public:
  /// `stays_unchanged` is the user's promise that nobody will write into the file. Throws std::system_error.
  MappedFile(const std::filesystem::path& path, bool stays_unchanged);

  /// Returns a Var over the elements at byte `offset`. It returns nothing where the caller must read a copy: if they
  /// are unaligned, if an earlier Var has some of them, or if a write into the file could change them.
  std::optional<Var> tensor(std::size_t offset, Dtype dtype, const Shape& shape) const;

 private:
  std::shared_ptr<cache::Mapping> mapping_;
};

}  // namespace jute
