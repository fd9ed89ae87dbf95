/// The devices' memory. The host cannot touch it except while it is open, which is while queued work runs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shim {

inline constexpr std::size_t kPage = 4096;
inline constexpr std::size_t kAddressSpace = std::size_t{64} << 30;
inline constexpr int kMostDevices = 4;

/// Of each device: JUTE_SHIM_MEMORY, in bytes.
std::size_t memory_size();
std::size_t memory_in_use(int device);

/// A block starts poisoned, and has an unused page after it.
void* allocate(int device, std::size_t bytes);
/// At once, whatever work is queued.
void deallocate(void* block);
void* allocate_pinned(std::size_t bytes);
bool is_pinned(const void* address, std::size_t bytes);

class OpenMemory {
 public:
  OpenMemory();
  ~OpenMemory();
  OpenMemory(const OpenMemory&) = delete;
  OpenMemory& operator=(const OpenMemory&) = delete;
};

/// Fills with bits that are NaN in every float type, and a huge integer.
void poison(void* block, std::size_t bytes);

struct PageState {
  /// How many bytes from its start belong to a block.
  std::uint16_t live_bytes;
  std::uint16_t device;
};

extern char* device_base;
extern PageState* pages;

inline bool is_device_address(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(device_base) < kAddressSpace;
}

/// Whether the bytes lie within one block of `device`. There is at least one.
inline bool is_live(int device, const void* address, std::size_t bytes) {
  if (!is_device_address(address) || bytes > kAddressSpace) return false;
  const std::size_t first = static_cast<const char*>(address) - device_base, last = first + bytes - 1;
  for (std::size_t page = first / kPage; page < last / kPage; ++page) {
    if (pages[page].live_bytes < kPage) return false;
  }
  return last % kPage < pages[last / kPage].live_bytes && pages[last / kPage].device == device;
}

}  // namespace shim
