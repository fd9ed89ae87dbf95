/// Copies between the host and a GPU.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "runtime/cuda/driver.h"

namespace jute::cuda {

/// A ring of pinned memory, through which copies pass. A copy from ordinary memory would wait for the stream, and run
/// at about half the speed. Its functions need a current context.
class Staging {
 public:
  explicit Staging(Stream stream) : stream_(stream) {}

  /// An upload waits only if the whole ring is still queued.
  void upload(char* to, const char* from, std::size_t bytes);
  void download(char* to, const char* from, std::size_t bytes);

 private:
  struct Chunk {
    char* data = nullptr;
    /// Recorded after the last copy that uses the chunk.
    Event done = nullptr;
  };

  /// Returns room that no queued copy uses, and makes its chunk the current one. `bytes` is at most a chunk's size.
  char* take(std::size_t bytes);

  Stream stream_;
  std::mutex mutex_;
  /// Each is pinned when the ring first reaches it.
  std::array<Chunk, 16> chunks_;
  std::size_t current_ = 0, used_ = 0;
};

/// Returns host memory that every device can read and write at the same address. It is never freed.
void* allocate_pinned(std::size_t bytes);

}  // namespace jute::cuda
