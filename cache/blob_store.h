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

/// The same on every machine. Where one part ends and the next begins counts too.
Key key_of(std::initializer_list<std::string_view> parts);

/// 32 hexadecimal digits.
std::string to_string(const Key& key);

/// JUTE_CACHE_DIR, else "jute" under XDG_CACHE_HOME or ~/.cache. Empty if none of those is set.
std::filesystem::path default_folder();

/// Why an entry is a miss.
enum class Fault : std::uint8_t { none, absent, unreadable, untrusted, damaged };

/// Completes "its entry ...", with the remedy where there is one.
std::string_view explain(Fault fault);

/// Who may read the folder and the entries that a store makes. For `everyone`, the umask has the last word.
enum class Readers : std::uint8_t { owner, everyone };

struct Entry {
  Key key;
  std::uint64_t bytes;
  /// To within an hour.
  std::time_t last_used;
};

/// To `get` and `put`, no fault of the file system is an error: what cannot be read is a miss, and what cannot be
/// written is dropped. The folder may hold other files, which are never touched.
class BlobStore {
 public:
  static constexpr std::uint64_t kDefaultMaxBytes = std::uint64_t{1} << 30;

  /// The first entry makes the folder. With an empty path, nothing is stored.
  explicit BlobStore(std::filesystem::path folder, std::uint64_t max_bytes = kDefaultMaxBytes,
                     Readers readers = Readers::owner);

  /// Blobs may be code, so an entry that a stranger could have written is a miss too. Its owner must be this user,
  /// root or the folder's owner, and it must not be writable by all.
  [[nodiscard]] std::optional<std::string> get(const Key& key) const;

  /// Adds or replaces an entry, and says whether that worked. A reader sees all of it or none. Sweeps now and then.
  bool put(const Key& key, std::string_view blob) const;

  /// Removes the entries least recently used until a quarter of the bound is free, and what dead writers left.
  void sweep() const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path path_of(const Key& key) const;

  // The rest is for looking after a store. What cannot be done throws FileError.

  /// Like `get`, but it does not count as a use.
  Fault read(const Key& key, std::string& blob) const;
  /// Like `put`, but it never sweeps.
  void write(const Key& key, std::string_view blob) const;
  /// Writes an entry again if this store is for everyone and the entry is private. A failure is no error.
  void share(const Key& key, std::string_view blob) const;
  void remove(const Key& key) const;
  /// Least recently used first. A folder that is not there has none.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// Removes what dead writers left, then the entries least recently used until the others take `bytes` at most.
  /// Gives those removed.
  std::vector<Entry> shrink_to(std::uint64_t bytes) const;

 private:
  Fault read(const Key& key, std::string& blob, bool is_use) const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
  Readers readers_;
};

/// What an entry or an archive stores beside a blob. It covers the key, so a blob under another's name is refused too.
Key checksum(const Key& key, std::string_view blob);

}  // namespace jute::cache
