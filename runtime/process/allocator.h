/// Tensor memory. Freed blocks are cached, because a loop asks for the same sizes again and fresh pages must be
/// faulted in. Thread-safe, and usable in a forked child.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jute {

/// Uninitialised, and never null. Throws MemoryError if it fails even with the cache emptied. It is aligned to 64
/// bytes, or under JUTE_GUARD_PAGES only as far as `bytes` is a multiple of that.
[[nodiscard]] void* allocate(std::size_t bytes);

/// `bytes` is the size that was asked for.
void deallocate(void* block, std::size_t bytes) noexcept;

/// Adds memory that was taken elsewhere to `stats().live_bytes`, which this allocator's lock guards.
void count_device_bytes(std::int64_t change) noexcept;

/// Returns every cached block to the system.
void release_cached_memory();

}  // namespace jute
