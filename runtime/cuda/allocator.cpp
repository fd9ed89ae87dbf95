#include "runtime/cuda/allocator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "jit/ir/error.h"
#include "jit/ir/sizes.h"
#include "runtime/cuda/device.h"

namespace jute::cuda {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kAlignment = 512;
constexpr std::size_t kLargestSmallBlock = kMiB;
/// The driver maps memory in pages of this size.
constexpr std::size_t kSmallSegment = 2 * kMiB;
constexpr std::size_t kLeastLargeSegment = 16 * kMiB;
constexpr std::size_t kLargestSize = std::size_t{1} << 56;

std::size_t segment_size_for(std::size_t size) {
  return size <= kLargestSmallBlock ? kSmallSegment : std::max(round_up(size, kSmallSegment), kLeastLargeSegment);
}

bool wants_exact_memory() {
  const char* setting = std::getenv("JUTE_CUDA_EXACT_MEMORY");
  return setting != nullptr && std::string_view(setting) == "1";
}

}  // namespace

Allocator::Allocator(const Device& device) : device_(device), is_exact_(wants_exact_memory()) {}

void* Allocator::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > kLargestSize) refuse(bytes);
  const std::size_t size = round_up(std::max<std::size_t>(bytes, 1), is_exact_ ? 1 : kAlignment);
  auto block = take_cached(size);
  if (block == blocks_.end()) block = take_segment(is_exact_ ? size : segment_size_for(size), bytes);

  auto& [address, taken] = *block;
  if (taken.size > size) {
    const Block rest{taken.size - size, taken.segment, taken.segment_size, true};
    free_blocks_.insert(key_of(blocks_.emplace_hint(std::next(block), address + size, rest)));
    taken.size = size;
  }
  taken.is_free = false;
  return address;
}

void Allocator::deallocate(void* block) noexcept {
  const std::scoped_lock lock(mutex_);
  auto freed = blocks_.find(static_cast<char*>(block));
  freed->second.is_free = true;
  const auto is_free_neighbour = [segment = freed->second.segment](Blocks::iterator other) {
    return other->second.is_free && other->second.segment == segment;
  };
  if (const auto next = std::next(freed); next != blocks_.end() && is_free_neighbour(next)) {
    free_blocks_.erase(key_of(next));
    merge_with_next(freed);
  }
  if (freed != blocks_.begin() && is_free_neighbour(std::prev(freed))) {
    free_blocks_.erase(key_of(--freed));
    merge_with_next(freed);
  }
  free_blocks_.insert(key_of(freed));
}

void Allocator::release_cache() {
  const std::scoped_lock lock(mutex_);
  release_free_segments();
}

Allocator::FreeBlockKey Allocator::key_of(Blocks::iterator block) {
  return {block->second.segment_size > kSmallSegment, block->second.size, block->first};
}

Allocator::Blocks::iterator Allocator::take_cached(std::size_t size) {
  if (is_exact_) release_free_segments();
  const bool is_large = size > kLargestSmallBlock;
  const auto best = free_blocks_.lower_bound({is_large, size, nullptr});
  if (best == free_blocks_.end() || std::get<bool>(*best) != is_large) return blocks_.end();
  const auto block = blocks_.find(std::get<char*>(*best));
  free_blocks_.erase(best);
  return block;
}

Allocator::Blocks::iterator Allocator::take_segment(std::size_t size, std::size_t bytes) {
  const DeviceScope scope(device_);
  void* memory = nullptr;
  int result = driver().allocate.attempt(&memory, size);
  if (result == kOutOfMemory) {
    release_free_segments();
    result = driver().allocate.attempt(&memory, size);
  }
  if (result == kOutOfMemory) refuse(bytes);
  if (result != kSuccess) fail(driver().allocate.symbol, result);
  auto* segment = static_cast<char*>(memory);
  return blocks_.emplace(segment, Block{size, segment, size}).first;
}

void Allocator::merge_with_next(Blocks::iterator block) {
  block->second.size += std::next(block)->second.size;
  blocks_.erase(std::next(block));
}

void Allocator::release_free_segments() {
  if (free_blocks_.empty()) return;
  device_.wait();  // Queued work may still use a freed block.
  const DeviceScope scope(device_);
  for (auto free_block = free_blocks_.begin(); free_block != free_blocks_.end();) {
    const auto block = blocks_.find(std::get<char*>(*free_block));
    if (block->second.size < block->second.segment_size) {
      ++free_block;
      continue;
    }
    driver().deallocate(block->first);
    blocks_.erase(block);
    free_block = free_blocks_.erase(free_block);
  }
}

void Allocator::refuse(std::size_t bytes) const {
  std::size_t live = 0, cached = 0, free = 0, total = 0;
  for (const auto& [address, block] : blocks_) (block.is_free ? cached : live) += block.size;
  const DeviceScope scope(device_);
  driver().memory_info(&free, &total);
  const auto gib = [](std::size_t count) { return static_cast<double>(count) / (1 << 30); };
  throw MemoryError(
      fmt::format("out of memory on GPU {} ({}): cannot allocate {} bytes ({:.2f} GiB). Of its {:.2f} GiB, {:.2f} are "
                  "free, {:.2f} are in use by jute, and {:.2f} lie unused between jute's blocks",
                  device_.ordinal(), device_.name(), bytes, gib(bytes), gib(total), gib(free), gib(live), gib(cached)));
}

}  // namespace jute::cuda
