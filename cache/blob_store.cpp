// An entry is named by its key in hexadecimal and kExtension. It holds a checksum of key and blob, then the blob.
#include "cache/blob_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "cache/files.h"

namespace jute::cache {
namespace {

namespace fs = std::filesystem;

/// Its digit is the format's version.
constexpr std::string_view kExtension = ".jute1";
constexpr std::size_t kKeyDigits = 32;
constexpr std::time_t kHour = 3600;

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool is_trusted(const struct stat& entry, const fs::path& folder) {
  if (!S_ISREG(entry.st_mode) || (entry.st_mode & S_IWOTH) != 0) return false;
  if (entry.st_uid == geteuid() || entry.st_uid == 0) return true;
  struct stat parent{};
  return stat(folder.c_str(), &parent) == 0 && entry.st_uid == parent.st_uid;
}

void make_folder(const fs::path& folder, mode_t mode) {
  const fs::path leaf = folder.has_filename() ? folder : folder.parent_path();
  std::error_code ignored;
  fs::create_directories(leaf.parent_path(), ignored);
  if (mkdir(leaf.c_str(), mode) != 0 && errno != EEXIST) throw FileError("make the folder", folder, errno);
}

enum class FileKind : std::uint8_t { entry, draft, foreign };

FileKind kind_of(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) return FileKind::foreign;
  name.remove_prefix(kKeyDigits);
  if (!name.starts_with(kExtension)) return FileKind::foreign;
  name.remove_prefix(kExtension.size());
  if (name.empty()) return FileKind::entry;
  const std::string_view marker = Draft::kSuffix.substr(0, Draft::kSuffix.find('X'));
  return name.size() == Draft::kSuffix.size() && name.starts_with(marker) ? FileKind::draft : FileKind::foreign;
}

Key key_in(std::string_view name) {
  Key key{};
  std::from_chars(&name[0], &name[kKeyDigits / 2], key.high, 16);
  std::from_chars(&name[kKeyDigits / 2], &name[kKeyDigits], key.low, 16);
  return key;
}

/// Lists the folder's regular files of one kind.
std::vector<std::pair<fs::path, struct stat>> files_in(const fs::path& folder, FileKind kind) {
  std::vector<std::pair<fs::path, struct stat>> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end; file.increment(error)) {
    const fs::path& path = file->path();
    struct stat status{};
    if (kind_of(path.filename().native()) == kind && lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.emplace_back(path, status);
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) throw FileError("list", folder, error.value());
  return files;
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

std::string to_string(const Key& key) { return fmt::format("{:016x}{:016x}", key.high, key.low); }

Key checksum(const Key& key, std::string_view blob) { return key_of({bytes_of(key), blob}); }

fs::path default_folder() {
  if (fs::path chosen = path_in_environment("JUTE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = path_in_environment("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "jute";
  if (const fs::path home = path_in_environment("HOME"); !home.empty()) return home / ".cache" / "jute";
  return {};
}

std::string_view explain(Fault fault) {
  switch (fault) {
    case Fault::none: return "is sound";
    case Fault::absent: return "is not there";
    case Fault::unreadable: return "cannot be read by this user (run `chmod -R a+rX` on the cache)";
    case Fault::untrusted:
      return "could have been written by a stranger (it must not be writable by all, and must belong to this user, "
             "root or the folder's owner)";
    default: return "is damaged";
  }
}

BlobStore::BlobStore(fs::path folder, std::uint64_t max_bytes, Readers readers)
    : folder_(std::move(folder)), max_bytes_(max_bytes), readers_(readers) {}

fs::path BlobStore::path_of(const Key& key) const { return folder_ / to_string(key).append(kExtension); }

std::optional<std::string> BlobStore::get(const Key& key) const {
  std::string blob;
  if (read(key, blob, /*is_use=*/true) != Fault::none) return std::nullopt;
  return blob;
}

Fault BlobStore::read(const Key& key, std::string& blob) const { return read(key, blob, /*is_use=*/false); }

Fault BlobStore::read(const Key& key, std::string& blob, bool is_use) const {
  if (folder_.empty()) return Fault::absent;
  // Without O_NONBLOCK, a pipe of that name would hang the caller.
  const File file = adopt(open(path_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "rb");
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) {
    return errno == ENOENT || errno == ENOTDIR ? Fault::absent : Fault::unreadable;
  }
  if (!is_trusted(status, folder_)) return Fault::untrusted;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size < sizeof(Key) || size > max_bytes_) return Fault::damaged;

  Key stored{};
  blob.resize(size - sizeof stored);
  const bool whole = std::fread(&stored, sizeof stored, 1, file.get()) == 1 &&
                     std::fread(blob.data(), 1, blob.size(), file.get()) == blob.size();
  if (!whole || stored != checksum(key, blob)) return Fault::damaged;

  // The modification time stands for the last use. It is renewed at most hourly, so that most reads write nothing.
  if (is_use && std::time(nullptr) - status.st_mtime > kHour) futimens(fileno(file.get()), nullptr);
  return Fault::none;
}

void BlobStore::write(const Key& key, std::string_view blob) const {
  make_folder(folder_, readers_ == Readers::owner ? 0700 : 0755);
  // There is no fsync: an entry that a crash leaves torn fails its checksum.
  Draft draft(path_of(key), readers_ == Readers::owner ? 0600 : 0644);
  draft.write(bytes_of(checksum(key, blob)));
  draft.write(blob);
  draft.publish();
}

bool BlobStore::put(const Key& key, std::string_view blob) const {
  try {
    write(key, blob);
  } catch (const FileError&) {
    return false;
  }
  // The checksum serves as a random number, and a write sweeps with a probability in proportion to its size. So all
  // writers together sweep about 32 times for each `max_bytes_` written, without sharing a counter.
  if (checksum(key, blob).low % ((max_bytes_ / 32) + 1) < sizeof(Key) + blob.size()) sweep();
  return true;
}

void BlobStore::share(const Key& key, std::string_view blob) const {
  struct stat status{};
  if (readers_ == Readers::everyone && stat(path_of(key).c_str(), &status) == 0 && (status.st_mode & 0044) == 0) {
    put(key, blob);
  }
}

void BlobStore::remove(const Key& key) const {
  if (unlink(path_of(key).c_str()) != 0 && errno != ENOENT) throw FileError("remove", path_of(key), errno);
}

std::vector<Entry> BlobStore::entries() const {
  auto files = files_in(folder_, FileKind::entry);
  std::ranges::sort(files, {}, [](const auto& file) {
    return std::tie(file.second.st_mtim.tv_sec, file.second.st_mtim.tv_nsec, file.first.native());
  });
  std::vector<Entry> entries;
  entries.reserve(files.size());
  for (const auto& [path, status] : files) {
    entries.push_back({key_in(path.filename().native()), static_cast<std::uint64_t>(status.st_size), status.st_mtime});
  }
  return entries;
}

std::vector<Entry> BlobStore::shrink_to(std::uint64_t bytes) const {
  for (const auto& [path, status] : files_in(folder_, FileKind::draft)) {
    if (bytes == 0 || std::time(nullptr) - status.st_mtime > kHour) unlink(path.c_str());
  }
  std::vector<Entry> oldest = entries();
  for (std::uint64_t kept = 0; bytes > 0 && !oldest.empty() && kept + oldest.back().bytes <= bytes; oldest.pop_back()) {
    kept += oldest.back().bytes;
  }
  for (const Entry& entry : oldest) remove(entry.key);
  return oldest;
}

void BlobStore::sweep() const {
  try {
    shrink_to(max_bytes_ - (max_bytes_ / 4));
  } catch (const FileError&) {
    return;  // The cache stays too large, which is no reason to fail the caller.
  }
}

}  // namespace jute::cache
