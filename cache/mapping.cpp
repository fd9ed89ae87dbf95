#include "cache/mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace jute::cache {
namespace {

/// Each lease takes a descriptor, and a process often may have only 1,024.
constexpr std::size_t kMostLeases = 256;
/// It goes to the Watcher's thread alone. Unlike the usual SIGIO, it would do no harm anywhere else.
constexpr int kLeaseSignal = SIGURG;

/// Whether every write to the file passes through this kernel. Some other file systems grant a lease all the same.
bool is_local(int descriptor) {
  constexpr std::uint32_t kZfs = 0x2fc12fc1, kErofs = 0xe0f5e1e2, kXfs = 0x58465342;
  constexpr auto kLocal =
      std::to_array<std::uint32_t>({EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
                                    OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, kZfs, kErofs, kXfs});
  struct statfs system{};
  return fstatfs(descriptor, &system) == 0 && std::ranges::count(kLocal, static_cast<std::uint32_t>(system.f_type)) > 0;
}

/// The pages are writable, because nothing stops a user's own kernel from writing to its input.
char* map_privately(std::size_t bytes, int descriptor) {
  const int flags = MAP_PRIVATE | MAP_NORESERVE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

/// Going on would compute with other weights than were loaded.
[[noreturn]] void give_up(const std::filesystem::path& path, const char* reason) {
  std::fprintf(stderr, "jute: the tensors of %s are lost: %s\n", path.c_str(), reason);
  std::abort();
}

}  // namespace

/// Holds the leases, and answers a writer on a thread of its own.
class Mapping::Watcher {
 public:
  /// It is never destroyed, since its thread runs until the process ends.
  static Watcher& instance() {
    static auto* const watcher = new Watcher;
    return *watcher;
  }

  /// Returns whether `file` could be leased. If so, `mapping` now holds it.
  bool guard(Mapping& mapping, File& file) {
    const std::scoped_lock lock(mutex);
    const int descriptor = fileno(file.get());
    if (guarded.size() >= kMostLeases || !is_local(descriptor) || !start()) return false;
    const f_owner_ex owner{.type = F_OWNER_TID, .pid = thread_};
    if (fcntl(descriptor, F_SETSIG, kLeaseSignal) != 0 || fcntl(descriptor, F_SETOWN_EX, &owner) != 0 ||
        fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0) {
      return false;
    }
    guarded.push_back(&mapping);
    mapping.leased_ = std::move(file);
    return true;
  }

  std::mutex mutex;
  std::vector<Mapping*> guarded;

 private:
  bool start() try {
    if (thread_ != 0) return true;
    std::promise<pid_t> started;
    std::future<pid_t> id = started.get_future();
    std::thread([this, started = std::move(started)]() mutable {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      started.set_value(static_cast<pid_t>(syscall(SYS_gettid)));
      watch();
    }).detach();
    thread_ = id.get();
    return true;
  } catch (const std::system_error&) {
    return false;
  }

  [[noreturn]] void watch() {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, kLeaseSignal);
    for (;;) {
      sigwaitinfo(&awaited, nullptr);
      const std::scoped_lock lock(mutex);
      std::erase_if(guarded, [](Mapping* mapping) {
        if (fcntl(fileno(mapping->leased_.get()), F_GETLEASE) != F_RDLCK) mapping->detach();
        return !mapping->leased_;
      });
    }
  }

  /// Handlers that are registered first run last. So this lock comes after the graph's, as it does when a tensor dies.
  [[gnu::constructor(101)]] static void detach_before_fork() {
    const auto before = [] {
      instance().mutex.lock();
      for (Mapping* mapping : std::exchange(instance().guarded, {})) mapping->detach();
    };
    const auto in_child = [] {
      instance().thread_ = 0;
      instance().mutex.unlock();
    };
    pthread_atfork(before, [] { instance().mutex.unlock(); }, in_child);
  }

  pid_t thread_ = 0;
};

Mapping::Mapping(const std::filesystem::path& path, Guard guard) {
  File file = adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "rb");
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw FileError("read", path, errno);
  if (!S_ISREG(status.st_mode)) throw FileError("map", path, S_ISDIR(status.st_mode) ? EISDIR : ENODEV);
  if (status.st_size == 0) return;
  std::error_code ignored;
  path_ = std::filesystem::canonical(path, ignored);
  modified_ = status.st_mtim;
  size_ = status.st_size;
  start_ = map_privately(size_, fileno(file.get()));
  if (start_ == nullptr) throw FileError("map", path, errno);
  is_guarded_ = guard == Guard::if_possible && Watcher::instance().guard(*this, file);
}

Mapping::~Mapping() {
  const std::scoped_lock lock(Watcher::instance().mutex);
  std::erase(Watcher::instance().guarded, this);
  if (start_ != nullptr) munmap(start_, size_);
  leased_.reset();  // The lease ends with the last reference to the open file.
}

std::shared_ptr<void> Mapping::take(std::size_t offset, std::size_t count) {
  if (count == 0 || offset > size_ || count > size_ - offset) return nullptr;
  {
    const std::scoped_lock lock(Watcher::instance().mutex);
    const auto after = parts_.lower_bound(offset + count);
    if (after != parts_.begin() && std::prev(after)->second.end > offset) return nullptr;
    parts_.emplace(offset, Part{offset + count});
  }
  return {start_ + offset, [self = shared_from_this(), offset](void*) { self->release(offset); }};
}

void Mapping::release(std::size_t offset) {
  const std::scoped_lock lock(Watcher::instance().mutex);
  Part& part = parts_.at(offset);
  part.is_released = true;
  // The pages at its two ends may hold a neighbour's bytes too.
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t first = (offset + page - 1) / page * page, end = part.end / page * page;
  if (first < end) madvise(start_ + first, end - first, MADV_DONTNEED);
}

void Mapping::detach() {
  char* copy = map_privately(size_, -1);
  if (copy == nullptr) give_up(path_, "there is no memory for a copy");
  std::size_t done = 0;
  for (const auto& [offset, part] : parts_) {
    if (!part.is_released) continue;
    std::memcpy(copy + done, start_ + done, offset - done);
    done = part.end;
  }
  std::memcpy(copy + done, start_ + done, size_ - done);
  // This is one step, so a kernel that is running sees the same bytes throughout.
  if (mremap(copy, size_, size_, MREMAP_MAYMOVE | MREMAP_FIXED, start_) == MAP_FAILED) {
    give_up(path_, "there is no memory for a copy");
  }

  // Linux lets the writer go on after /proc/sys/fs/lease-break-time, even if this process was stopped all that while.
  const File file = std::move(leased_);
  const bool had_expired = fcntl(fileno(file.get()), F_SETLEASE, F_UNLCK) != 0 && errno == EAGAIN;
  struct stat status{};
  if (had_expired && fstat(fileno(file.get()), &status) == 0 &&
      (status.st_mtim.tv_sec != modified_.tv_sec || status.st_mtim.tv_nsec != modified_.tv_nsec)) {
    give_up(path_, "it was written to before this process could copy them");
  }
}

}  // namespace jute::cache
