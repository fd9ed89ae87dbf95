/// A folder of checksummed blobs, one file each, that any number of processes share without a lock.
#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jute::cache {

/// A 128-bit hash of all that decides a blob's content.
struct Key {
  std::uint64_t high, low;

  auto operator<=>(const Key&) const = default;
};

/// Hashes `parts`, the same way on every machine. Their boundaries count: {"ab", "c"} differs from {"a", "bc"}.
Key key_of(std::initializer_list<std::string_view> parts);

/// 32 hexadecimal digits.
std::string to_string(const Key& key);

/// JUTE_CACHE_DIR, else "jute" under XDG_CACHE_HOME or ~/.cache. Empty if none of those is set.
std::filesystem::path default_folder();

/// Why an entry is a miss.
enum class Fault : std::uint8_t { none, absent, unreadable, untrusted, damaged };

/// Describes `fault` in words that can follow an entry's name, with the remedy where there is one.
std::string_view explain(Fault fault);

/// Who may read the folder and the entries that a store makes. The umask still applies to `everyone`.
enum class Readers : std::uint8_t { owner, everyone };

struct Entry {
  Key key;
  std::uint64_t bytes;
  /// To within an hour.
  std::time_t last_used;
};

/// `get` and `put` never throw for a failure of the file system: an entry that cannot be read is a miss, and one that
/// cannot be written is dropped. The folder may hold other files, which are never touched.
class BlobStore {
 public:
  static constexpr std::uint64_t kDefaultMaxBytes = std::uint64_t{1} << 30;

  /// The folder is created at the first write. With an empty path, nothing is stored.
  explicit BlobStore(std::filesystem::path folder, std::uint64_t max_bytes = kDefaultMaxBytes,
                     Readers readers = Readers::owner);

  /// Returns the blob, or nothing for a miss. Blobs may be code, so an entry that another user could have written is a
  /// miss too: its owner must be this user, root or the folder's owner, and it must not be writable by all.
  [[nodiscard]] std::optional<std::string> get(const Key& key) const;

  /// Adds or replaces an entry, and says whether that worked. A reader sees all of it or none. Some calls also `sweep`.
  bool put(const Key& key, std::string_view blob) const;

  /// Removes the entries least recently used until a quarter of `max_bytes` is free, and the temporary files of writers
  /// that were killed.
  void sweep() const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path path_of(const Key& key) const;

  // The rest is for maintenance, and throws FileError when the file system fails.

  /// Like `get`, but it does not count as a use.
  Fault read(const Key& key, std::string& blob) const;
  /// Like `put`, but it never sweeps.
  void write(const Key& key, std::string_view blob) const;
  /// Makes a private entry readable by writing it again, if this store is for everyone. A failure is no error.
  void share(const Key& key, std::string_view blob) const;
  void remove(const Key& key) const;
  /// Lists the entries, least recently used first. A folder that does not exist has none.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// Removes the temporary files of writers that were killed, then the entries least recently used until the rest take
  /// `bytes` at most. Returns the removed entries.
  std::vector<Entry> shrink_to(std::uint64_t bytes) const;

 private:
  Fault read(const Key& key, std::string& blob, bool is_use) const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
  Readers readers_;
};

/// The checksum that an entry or an archive stores beside a blob. It covers the key, so a renamed entry is refused too.
Key checksum(const Key& key, std::string_view blob);

}  // namespace jute::cache
