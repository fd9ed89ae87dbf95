#include "runtime/process/bytes.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>

#include "runtime/process/thread_pool.h"

namespace jute {
namespace {

constexpr std::size_t kTileBytes = std::size_t{1} << 18;

template <class Body>
void for_tiles(std::size_t bytes, const Body& body) {
  parallel_for(static_cast<std::int64_t>((bytes + kTileBytes - 1) / kTileBytes), [&](std::int64_t tile, int) {
    const std::size_t start = tile * kTileBytes;
    body(start, std::min(kTileBytes, bytes - start));
  });
}

}  // namespace

void copy_bytes(void* to, const void* from, std::size_t bytes) {
  const auto [low, high] = std::minmax({std::bit_cast<std::uintptr_t>(to), std::bit_cast<std::uintptr_t>(from)});
  if (high - low < bytes) return void(std::memmove(to, from, bytes));
  for_tiles(bytes, [=](std::size_t start, std::size_t size) {
    std::memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start, size);
  });
}

void fill_bytes(void* block, int byte, std::size_t bytes) {
  for_tiles(bytes,
            [=](std::size_t start, std::size_t size) { std::memset(static_cast<char*>(block) + start, byte, size); });
}

bool equal_bytes(const void* a, const void* b, std::size_t bytes) {
  std::atomic<bool> differ = false;
  for_tiles(bytes, [&](std::size_t start, std::size_t size) {
    if (!differ && std::memcmp(static_cast<const char*>(a) + start, static_cast<const char*>(b) + start, size) != 0)
      differ = true;
  });
  return !differ;
}

}  // namespace jute
