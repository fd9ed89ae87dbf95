/// A folder of checksummed blobs, one file each, that any number of processes share without a lock.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace jute::cache {

/// A 128-bit hash of all that decides a blob's content.
struct Key {
  std::uint64_t high, low;

  auto operator<=>(const Key&) const = default;
};

/// The same on every machine. Where one part ends and the next begins counts too.
Key key_of(std::initializer_list<std::string_view> parts);

/// JUTE_CACHE_DIR, else "jute" under XDG_CACHE_HOME or ~/.cache. Empty if none of those is set.
std::filesystem::path default_folder();

/// No fault of the file system is an error here: what cannot be read is a miss, and what cannot be written is
/// dropped. The folder may hold other files, which are never touched.
class BlobStore {
 public:
  static constexpr std::uint64_t kDefaultMaxBytes = std::uint64_t{1} << 30;

  /// The first `put` makes the folder, private to this user. With an empty path, nothing is stored.
  explicit BlobStore(std::filesystem::path folder, std::uint64_t max_bytes = kDefaultMaxBytes);

  /// Blobs may be code, so an entry that a stranger could have written is a miss too. Its owner must be this user,
  /// root or the folder's owner, and it must not be writable by all.
  [[nodiscard]] std::optional<std::string> get(const Key& key) const;

  /// Adds or replaces an entry, and says whether that worked. A reader sees all of it or none. Sweeps now and then.
  bool put(const Key& key, std::string_view blob) const;

  /// Removes the entries least recently used until a quarter of the bound is free, and what dead writers left.
  void sweep() const;

  [[nodiscard]] std::filesystem::path path_of(const Key& key) const;

 private:
  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
};

}  // namespace jute::cache
