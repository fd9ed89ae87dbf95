/// The memory of computed values, and how it moves between devices.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/device/place.h"

namespace jute {

class Device;
struct CheckResult;
struct PackedForms;

/// Marks a value whose run has bounds checks that are not finished yet. See runtime/sync/faults.h.
struct PendingCheck {
  /// Null if the value is known to be sound.
  std::shared_ptr<CheckResult> result;
  /// The value's id in that run.
  int value = 0;
};

/// The terms on which jute uses the caller's memory. jute's own work never writes there.
enum class Borrowing : std::uint8_t {
  /// The owner may change the memory at any time, and jute may lend it on for writing.
  shared,
  /// The owner may change the memory, but nobody may write through this address.
  read_only,
  /// The owner has promised not to change the memory, so operators need no copy of it.
  unchanging,
  /// The memory cannot change, as that of a mapped file, so a weight's packed copy can be kept too.
  constant,
};

/// The memory of a computed value. It lies in one place at a time, and moves to where a Program needs it.
class Storage {
 public:
  explicit Storage(std::size_t bytes, Place place = kHost);
  Storage(std::shared_ptr<void> borrowed, std::size_t bytes, Place place, Borrowing terms);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// An address in `place()`. It changes only under the graph's lock, and never while the memory is lent or pinned.
  char* data() const { return static_cast<char*>(data_); }
  Place place() const;

  /// Whether someone outside jute may write to the memory. Such memory is neither shared between values nor reused.
  bool is_exposed() const { return loans_ > 0; }
  bool is_borrowed() const { return owner_.use_count() > 0; }
  bool is_writable() const { return terms_ == Borrowing::shared; }
  bool is_constant() const { return terms_ == Borrowing::constant; }
  void begin_loan() {
    packed_forms.reset();
    ++loans_;
  }
  void end_loan() { --loans_; }
  /// Between these two, the memory stays in its place.
  void begin_pin() { ++pins_; }
  void end_pin() { --pins_; }

  /// Copies the bytes to `target` in `place`. On a device, the copy comes after the work that is queued.
  void copy_to(void* target, Place place) const;
  std::shared_ptr<Storage> copy_at(Place place) const;
  /// Gives a copy of exposed memory as it is at this moment. On the host, calls share one copy while the bytes stay the
  /// same.
  std::shared_ptr<Storage> frozen_copy();

  PendingCheck pending_check;
  /// See packed_weights.h. Whoever lets the bytes change resets this, under the graph's lock.
  std::shared_ptr<PackedForms> packed_forms;

 private:
  friend std::shared_ptr<Storage> brought_to(Place place, const std::shared_ptr<Storage>& storage);

  Device* device_;
  void* data_;
  std::size_t bytes_;
  std::shared_ptr<void> owner_;
  Borrowing terms_ = Borrowing::shared;
  std::weak_ptr<Storage> last_frozen_copy_;
  std::atomic<int> loans_ = 0, pins_ = 0;
};

/// Moves `storage` to `place` and returns it. Memory that is exposed, borrowed or pinned cannot move, so for that this
/// returns a copy.
std::shared_ptr<Storage> brought_to(Place place, const std::shared_ptr<Storage>& storage);

/// Returns the data of `storage`. jute neither moves nor overwrites them while the pointer lives.
std::shared_ptr<const void> pin(std::shared_ptr<Storage> storage);

}  // namespace jute
