/// A file's bytes in memory, without a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string_view>

#include "cache/files.h"

namespace jute::cache {

/// Whether a Mapping should outlast a write into its file.
enum class Guard : std::uint8_t { no, if_possible };

/// A whole file in memory. Processes share its pages. Replacing or deleting the file leaves them as they are, and a
/// write to the memory never reaches the file.
///
/// A write into the file would change the pages, and truncating it would make them raise SIGBUS. So a guarded Mapping
/// holds a lease (see fcntl(2)): Linux stops whoever opens the file for writing, until a thread has put a private copy
/// of the bytes at the same addresses. A child process would have no such thread, so `fork` makes that copy too.
class Mapping : public std::enable_shared_from_this<Mapping> {
 public:
  /// Throws FileError.
  Mapping(const std::filesystem::path& path, Guard guard);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  [[nodiscard]] std::string_view bytes() const { return {start_, size_}; }

  /// A lease needs a local file that this user owns, and that nobody has open for writing.
  [[nodiscard]] bool is_guarded() const { return is_guarded_; }

  /// Returns `count` bytes at `offset`, which keep the Mapping alive. They give their memory back when they are let go,
  /// so no byte is given out twice. Returns null if one has been, or lies past the end.
  std::shared_ptr<void> take(std::size_t offset, std::size_t count);

 private:
  class Watcher;
  struct Part {
    std::size_t end;
    bool is_released = false;
  };

  void release(std::size_t offset);
  /// Replaces the file's pages with a copy, and ends the lease.
  void detach();

  char* start_ = nullptr;
  std::size_t size_ = 0;
  bool is_guarded_ = false;
  /// The file's real path and its last change, as they were when it was mapped.
  std::filesystem::path path_;
  timespec modified_{};
  /// The Watcher's lock guards these two.
  File leased_;
  std::map<std::size_t, Part> parts_;
};

}  // namespace jute::cache
