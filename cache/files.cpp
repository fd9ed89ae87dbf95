#include "cache/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <tuple>
#include <utility>

namespace jute::cache {
namespace {

namespace fs = std::filesystem;

std::string read_all(std::FILE* file, const fs::path& path, std::uint64_t max_bytes) {
  std::string text;
  std::array<char, 1 << 16> block{};
  while (std::feof(file) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (std::ferror(file) != 0) throw FileError("read", path, errno);
    if (text.size() > max_bytes) throw FileError(fmt::format("read more than {} MiB of", max_bytes >> 20), path, EFBIG);
  }
  return text;
}

/// Opens the file and waits for an exclusive lock. Returns null if the file was replaced during the wait, since the
/// lock then guards a file that nobody will read.
File lock(const fs::path& path) {
  File file = adopt(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666), "rb");
  struct stat held{}, named{};
  if (!file || fstat(fileno(file.get()), &held) != 0) throw FileError("write", path, errno);
  if (!S_ISREG(held.st_mode)) throw FileError("replace", path, ENOTSUP);
  while (flock(fileno(file.get()), LOCK_EX) != 0) {
    if (errno != EINTR) throw FileError("lock", path, errno);
  }
  const bool is_current = stat(path.c_str(), &named) == 0 && named.st_ino == held.st_ino;
  return is_current ? std::move(file) : nullptr;
}

/// Follows links. Throws for what a rename would wrongly replace: a device, a pipe, or a write-protected file.
fs::path replaceable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) throw FileError("replace", path, ENOTSUP);
  if (access(path.c_str(), W_OK) != 0 && errno == EACCES) throw FileError("write", path, EACCES);
  return fs::weakly_canonical(path);
}

}  // namespace

FileError::FileError(std::string_view verb, const fs::path& path, int number)
    : std::system_error(number, std::generic_category(), fmt::format("cannot {} {}", verb, path.native())) {}

File adopt(int descriptor, const char* mode) {
  if (descriptor < 0) return nullptr;
  File file(fdopen(descriptor, mode));
  if (!file) close(descriptor);
  return file;
}

Draft::Draft(fs::path path, mode_t mode) : path_(std::move(path)) {
  // mkostemp would ignore the umask.
  std::random_device random;
  do {
    name_ = fmt::format("{}{}{:06x}", path_.native(), kSuffix.substr(0, kSuffix.find('X')), random() >> 8);
    file_ = adopt(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), "wb");
  } while (!file_ && errno == EEXIST);
  if (!file_) throw FileError("write", path_, errno);
}

Draft::Draft(const fs::path& path) : Draft(replaceable(path), access(path.c_str(), F_OK) == 0 ? 0600 : 0666) {
  struct stat old{};
  if (stat(path_.c_str(), &old) != 0) return;
  std::ignore = fchown(fileno(file_.get()), old.st_uid, old.st_gid);
  fchmod(fileno(file_.get()), old.st_mode & ACCESSPERMS);
}

Draft::~Draft() {
  if (!name_.empty()) unlink(name_.c_str());
}

void Draft::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) throw FileError("write", path_, errno);
}

void Draft::make_durable() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) throw FileError("write", path_, errno);
}

void Draft::publish() {
  if (std::fclose(file_.release()) != 0 || std::rename(name_.c_str(), path_.c_str()) != 0) {
    throw FileError("write", path_, errno);
  }
  name_.clear();
}

void Draft::publish_if_absent() {
  if (std::fclose(file_.release()) != 0) throw FileError("write", path_, errno);
  std::ignore = link(name_.c_str(), path_.c_str());
}

std::string read_file(const fs::path& path, std::uint64_t max_bytes) {
  const File file = adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC), "rb");
  if (!file) throw FileError("read", path, errno);
  return read_all(file.get(), path, max_bytes);
}

void edit_file(const fs::path& path, std::string_view initial, std::uint64_t max_bytes,
               const std::function<bool(std::string& text)>& edit) {
  if (access(path.c_str(), F_OK) != 0) {
    Draft first(path, 0666);
    first.write(initial);
    first.publish_if_absent();
  }
  File file;
  while (!file) file = lock(path);

  std::string text = read_all(file.get(), path, max_bytes);
  // An empty file, as `mktemp` and `touch` leave, counts as a new one.
  const bool was_empty = text.empty();
  if (was_empty) text = initial;
  if (!edit(text) && !was_empty) return;
  if (text.size() > max_bytes) throw FileError(fmt::format("write more than {} MiB to", max_bytes >> 20), path, EFBIG);

  Draft draft(path);
  draft.write(text);
  draft.make_durable();
  draft.publish();
}

}  // namespace jute::cache
