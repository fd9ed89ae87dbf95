#include "runtime/cuda/staging.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/ir/sizes.h"

namespace jute::cuda {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{4} << 20;
constexpr std::size_t kAlignment = 256;

}  // namespace

void* allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  driver().allocate_pinned(&memory, bytes, kPortableHostMemory | kMappedHostMemory);
  return memory;
}

void Staging::upload(char* to, const char* from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t start = 0; start < bytes; start += kChunkBytes) {
    const std::size_t count = std::min(kChunkBytes, bytes - start);
    char* room = take(count);
    std::memcpy(room, from + start, count);
    driver().upload(to + start, room, count, stream_);
  }
}

void Staging::download(char* to, const char* from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto size_at = [bytes](std::size_t start) { return std::min(kChunkBytes, bytes - start); };
  const auto fetch = [&](std::size_t start) -> const char* {
    if (start >= bytes) return nullptr;
    char* room = take(size_at(start));
    driver().download(room, from + start, size_at(start), stream_);
    return room;
  };
  const char* next = fetch(0);
  driver().wait_for_stream(stream_);
  // Each piece is emptied while the next one travels.
  for (std::size_t start = 0; next != nullptr; start += kChunkBytes) {
    const char* arrived = std::exchange(next, fetch(start + kChunkBytes));
    std::memcpy(to + start, arrived, size_at(start));
    if (next != nullptr) driver().wait_for_stream(stream_);
  }
}

char* Staging::take(std::size_t bytes) {
  if (used_ + bytes > kChunkBytes) {
    driver().record_event(chunks_[current_].done, stream_);
    current_ = (current_ + 1) % chunks_.size();
    used_ = 0;
  }
  Chunk& chunk = chunks_[current_];
  if (chunk.done == nullptr) driver().create_event(&chunk.done, kUntimedEvent);
  if (chunk.data == nullptr) chunk.data = static_cast<char*>(allocate_pinned(kChunkBytes));
  if (used_ == 0) driver().wait_for_event(chunk.done);
  return chunk.data + std::exchange(used_, used_ + round_up(bytes, kAlignment));
}

}  // namespace jute::cuda
