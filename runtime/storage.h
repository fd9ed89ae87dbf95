#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "runtime/cpu/allocator.h"

namespace jute {

/// The memory of a computed value.
class Storage {
 public:
  explicit Storage(std::size_t bytes) : data_(allocate(bytes)), bytes_(bytes) {}
  explicit Storage(std::shared_ptr<void> borrowed) : data_(borrowed.get()), owner_(std::move(borrowed)), loans_(1) {}
  ~Storage() {
    if (owner_.use_count() == 0) deallocate(data_, bytes_);
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  char* data() const { return static_cast<char*>(data_); }

  /// Whether someone outside may write to it. Such memory is neither shared between values nor overwritten.
  bool is_exposed() const { return loans_ > 0; }
  void begin_loan() { ++loans_; }
  void end_loan() { --loans_; }

 private:
  void* data_;
  std::size_t bytes_ = 0;
  std::shared_ptr<void> owner_;
  std::atomic<int> loans_ = 0;
};

}  // namespace jute
