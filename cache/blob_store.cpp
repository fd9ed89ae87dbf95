// An entry is named by its key in hexadecimal and kExtension. It holds a checksum of key and blob, then the blob.
#include "cache/blob_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <utility>
#include <vector>

namespace jute::cache {
namespace {

namespace fs = std::filesystem;

/// Holds the format's version.
constexpr std::string_view kExtension = ".jute1";
/// Follows an entry's name while it is being written.
constexpr std::string_view kDraftPattern = ".draft-XXXXXX";
constexpr std::size_t kKeyDigits = 32;
constexpr std::time_t kHour = 3600;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

File adopt(int descriptor, const char* mode) {
  if (descriptor < 0) return nullptr;
  File file(fdopen(descriptor, mode));
  if (!file) close(descriptor);
  return file;
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// It covers the key, so a whole entry under another's name is refused too.
Key checksum(const Key& key, std::string_view blob) { return key_of({bytes_of(key), blob}); }

bool is_trusted(const struct stat& entry, const fs::path& folder) {
  if (!S_ISREG(entry.st_mode) || (entry.st_mode & S_IWOTH) != 0) return false;
  if (entry.st_uid == geteuid() || entry.st_uid == 0) return true;
  struct stat parent{};
  return stat(folder.c_str(), &parent) == 0 && entry.st_uid == parent.st_uid;
}

void make_private_folder(const fs::path& folder) {
  const fs::path leaf = folder.has_filename() ? folder : folder.parent_path();
  std::error_code ignored;
  fs::create_directories(leaf.parent_path(), ignored);
  mkdir(leaf.c_str(), S_IRWXU);
}

enum class FileKind : std::uint8_t { entry, draft, foreign };

FileKind kind_of(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) return FileKind::foreign;
  name.remove_prefix(kKeyDigits);
  if (!name.starts_with(kExtension)) return FileKind::foreign;
  name.remove_prefix(kExtension.size());
  if (name.empty()) return FileKind::entry;
  const std::string_view marker = kDraftPattern.substr(0, kDraftPattern.find('X'));
  return name.size() == kDraftPattern.size() && name.starts_with(marker) ? FileKind::draft : FileKind::foreign;
}

fs::path path_in_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

}  // namespace

Key key_of(std::initializer_list<std::string_view> parts) {
  std::string digests;
  for (const std::string_view part : parts) digests += bytes_of(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t hash = XXH3_128bits(digests.data(), digests.size());
  return {.high = hash.high64, .low = hash.low64};
}

fs::path default_folder() {
  if (fs::path chosen = path_in_environment("JUTE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = path_in_environment("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "jute";
  if (const fs::path home = path_in_environment("HOME"); !home.empty()) return home / ".cache" / "jute";
  return {};
}

BlobStore::BlobStore(fs::path folder, std::uint64_t max_bytes) : folder_(std::move(folder)), max_bytes_(max_bytes) {}

fs::path BlobStore::path_of(const Key& key) const {
  return folder_ / fmt::format("{:016x}{:016x}{}", key.high, key.low, kExtension);
}

std::optional<std::string> BlobStore::get(const Key& key) const {
  if (folder_.empty()) return std::nullopt;
  // Without O_NONBLOCK, a pipe of that name would hang the caller.
  const File file = adopt(open(path_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "rb");
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0 || !is_trusted(status, folder_)) return std::nullopt;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size < sizeof(Key) || size > max_bytes_) return std::nullopt;

  Key stored{};
  std::string blob(size - sizeof stored, '\0');
  const bool whole = std::fread(&stored, sizeof stored, 1, file.get()) == 1 &&
                     std::fread(blob.data(), 1, blob.size(), file.get()) == blob.size();
  if (!whole || stored != checksum(key, blob)) return std::nullopt;

  // The sweep takes the modification time for the last use. Renewing it hourly spares most reads a write.
  if (std::time(nullptr) - status.st_mtime > kHour) futimens(fileno(file.get()), nullptr);
  return blob;
}

bool BlobStore::put(const Key& key, std::string_view blob) const {
  if (folder_.empty()) return false;
  make_private_folder(folder_);
  const fs::path path = path_of(key);
  std::string draft = path.native() + std::string(kDraftPattern);
  File file = adopt(mkostemp(draft.data(), O_CLOEXEC), "wb");
  if (!file) return false;

  // There is no fsync: an entry that a crash leaves torn fails its checksum.
  const Key sum = checksum(key, blob);
  const bool written = std::fwrite(&sum, sizeof sum, 1, file.get()) == 1 &&
                       std::fwrite(blob.data(), 1, blob.size(), file.get()) == blob.size() &&
                       std::fclose(file.release()) == 0;
  if (!written || std::rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    return false;
  }

  // The checksum serves as a lottery ticket. So the writers together sweep about 32 times while they write the
  // bound's worth, however short their lives, with no state to share.
  if (sum.low % (max_bytes_ / 32 + 1) < sizeof sum + blob.size()) sweep();
  return true;
}

void BlobStore::sweep() const {
  struct Entry {
    std::time_t used;
    std::uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end; file.increment(error)) {
    const fs::path& path = file->path();
    const FileKind kind = kind_of(path.filename().native());
    struct stat status{};
    if (kind == FileKind::foreign || lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (kind == FileKind::entry) {
      entries.push_back({.used = status.st_mtime, .bytes = static_cast<std::uint64_t>(status.st_size), .path = path});
      total += entries.back().bytes;
    } else if (std::time(nullptr) - status.st_mtime > kHour) {
      unlink(path.c_str());
    }
  }

  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= max_bytes_ - max_bytes_ / 4) break;
    unlink(entry.path.c_str());
    total -= entry.bytes;
  }
}

}  // namespace jute::cache
