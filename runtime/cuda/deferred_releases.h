/// Holds borrowed memory until the kernels that read it have run. Its owner may reuse it on any stream once it is let
/// go.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "runtime/cuda/driver.h"

namespace jute::cuda {

class Device;

/// It is thread-safe, and calls no owner's destructor while it holds its lock.
class DeferredReleases {
 public:
  explicit DeferredReleases(const Device& device) : device_(device) {}

  void add(std::shared_ptr<void> memory);
  void release_finished();

 private:
  struct Held {
    /// Recorded after the last work that may read the memory.
    Event unused;
    std::shared_ptr<void> memory;
  };

  const Device& device_;
  std::mutex mutex_;
  /// Oldest first.
  std::deque<Held> held_;
};

}  // namespace jute::cuda
