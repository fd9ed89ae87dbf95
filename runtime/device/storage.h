#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "runtime/process/allocator.h"

namespace jute {

/// Where memory lies: a GPU's ordinal, or kHost.
using Place = int;
inline constexpr Place kHost = -1;

struct Verdict;

/// A value that a GPU computes may turn out to depend on a bad index. See runtime/sync/faults.h.
struct Doubt {
  std::shared_ptr<Verdict> verdict;
  int value = 0;
};

/// On what terms the caller's memory is used. jute's own work never writes there.
enum class Borrowing : std::uint8_t {
  /// Its owner may change it at any time, and it may be lent on for writing.
  shared,
  /// Its owner may change it, but nobody may write through this address.
  read_only,
  /// Its owner has promised to leave it alone, so operators need no copy of it.
  unchanging,
};

/// The memory of a computed value. It lies in one place at a time, and moves to where a Program needs it.
class Storage {
 public:
  explicit Storage(std::size_t bytes, Place place = kHost)
      : data_(place == kHost ? allocate(bytes) : allocate_on(place, bytes)), bytes_(bytes), place_(place) {}
  Storage(std::shared_ptr<void> borrowed, std::size_t bytes, Place place, Borrowing terms)
      : data_(borrowed.get()),
        bytes_(bytes),
        place_(place),
        owner_(std::move(borrowed)),
        is_writable_(terms == Borrowing::shared),
        loans_(terms == Borrowing::unchanging ? 0 : 1) {}
  ~Storage() {
    if (!is_borrowed()) place_ == kHost ? deallocate(data_, bytes_) : deallocate_on_device();
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// An address in `place`. It changes only under the graph's lock, and not while it is lent or pinned.
  char* data() const { return static_cast<char*>(data_); }
  Place place() const { return place_; }

  /// Whether someone outside may write to it. Such memory is neither shared between values nor overwritten.
  bool is_exposed() const { return loans_ > 0; }
  bool is_borrowed() const { return owner_.use_count() > 0; }
  bool is_writable() const { return is_writable_; }
  void begin_loan() { ++loans_; }
  void end_loan() { --loans_; }

  /// Reads the bytes as they are now, or on a device after the work that is queued.
  void copy_to(void* target, Place place) const;
  std::shared_ptr<Storage> copy_at(Place place) const;
  /// A copy of exposed memory as it is now. On the host, calls share one copy while the bytes stay the same.
  std::shared_ptr<Storage> snapshot();

  Doubt doubt;

 private:
  friend std::shared_ptr<Storage> brought_to(Place place, const std::shared_ptr<Storage>& storage);
  friend std::shared_ptr<const void> pin(std::shared_ptr<Storage> storage);

  static void* allocate_on(Place device, std::size_t bytes);
  void deallocate_on_device();

  void* data_;
  std::size_t bytes_;
  Place place_;
  std::shared_ptr<void> owner_;
  bool is_writable_ = true;
  std::weak_ptr<Storage> last_snapshot_;
  std::atomic<int> loans_ = 0, pins_ = 0;
};

/// `storage` itself, moved if need be. Memory that someone outside can see stays, and this gives a copy.
std::shared_ptr<Storage> brought_to(Place place, const std::shared_ptr<Storage>& storage);

/// Its data, which neither move nor are overwritten by jute while the pointer lives.
std::shared_ptr<const void> pin(std::shared_ptr<Storage> storage);

}  // namespace jute
