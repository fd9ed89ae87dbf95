/// The host's memory for tensors. Freed blocks are cached, because a loop asks for the same sizes again and fresh pages
/// must be faulted in. It is thread-safe, and usable in a forked child.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jute {

/// Returns uninitialised memory, never null. Throws MemoryError if there is none even with the cache emptied. The block
/// is aligned to 64 bytes, but under JUTE_GUARD_PAGES only as far as `bytes` is a multiple of 64.
[[nodiscard]] void* allocate(std::size_t bytes);

/// `bytes` is the size that was asked for.
void deallocate(void* block, std::size_t bytes) noexcept;

/// Counts a device's memory in `stats().live_bytes`. It stands here because this allocator's lock guards the counter.
void count_device_bytes(std::int64_t change) noexcept;

/// Returns every cached block to the system.
void release_cached_memory();

}  // namespace jute
