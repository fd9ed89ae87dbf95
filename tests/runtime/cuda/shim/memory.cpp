#include "tests/runtime/cuda/shim/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "tests/runtime/cuda/shim/refusal.h"

namespace shim {
namespace {

struct Block {
  int device;
  std::size_t bytes;
};

// NOLINTBEGIN(bugprone-throwing-static-initialization): never destroyed, since other threads may outlive main.
/// By their offsets.
auto& blocks = *new std::map<std::size_t, Block>;
auto& unpoisoned = *new std::set<std::size_t>;
auto& pinned = *new std::map<const char*, std::size_t>;
// NOLINTEND(bugprone-throwing-static-initialization)
std::array<std::size_t, kMostDevices> in_use{};
int openings = 0;

void* reserve(std::size_t bytes, int protection) noexcept {
  return mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/// With the guard page. It is whole pages of the system too, which may be larger.
std::size_t span_of(std::size_t bytes) {
  static const std::size_t unit = getpagesize();
  return (bytes + kPage + unit - 1) / unit * unit;
}

void protect(int protection) {
  if (blocks.empty()) return;
  const auto& [offset, block] = *blocks.rbegin();
  mprotect(device_base, offset + span_of(block.bytes), protection);
}

void mark(std::size_t offset, std::size_t bytes, std::size_t live_bytes, int device) {
  for (std::size_t start = 0; start < bytes; start += kPage) {
    const std::size_t live = std::min(kPage, live_bytes - std::min(start, live_bytes));
    pages[(offset + start) / kPage] = {static_cast<std::uint16_t>(live), static_cast<std::uint16_t>(device)};
  }
}

}  // namespace

char* device_base = static_cast<char*>(reserve(kAddressSpace, PROT_NONE));
PageState* pages =
    static_cast<PageState*>(reserve(2 * kAddressSpace / kPage * sizeof(PageState), PROT_READ | PROT_WRITE));

std::size_t memory_size() {
  static const std::size_t size = setting("JUTE_SHIM_MEMORY", std::int64_t{4} << 30);
  return size;
}

std::size_t memory_in_use(int device) { return in_use[device]; }

void* allocate(int device, std::size_t bytes) {
  require(bytes > 0, Code::kInvalidValue, "a block has at least one byte");
  require(bytes <= memory_size() - in_use[device], Code::kOutOfMemory, "out of memory");
  std::size_t offset = span_of(0);
  for (const auto& [taken, block] : blocks) {
    if (offset + span_of(bytes) <= taken) break;
    offset = taken + span_of(block.bytes);
  }
  require(offset + span_of(bytes) <= kAddressSpace, Code::kOutOfMemory, "out of addresses");
  blocks[offset] = {device, bytes};
  unpoisoned.insert(offset);
  in_use[device] += bytes;
  // Narrow atomics work on the word around their element.
  mark(offset, span_of(bytes), (bytes + 3) / 4 * 4, device);
  return device_base + offset;
}

void deallocate(void* block) {
  const auto found = blocks.find(static_cast<char*>(block) - device_base);
  require(found != blocks.end(), Code::kInvalidValue, "that is not the start of a block");
  const auto [device, bytes] = found->second;
  mark(found->first, span_of(bytes), 0, device);
  madvise(block, span_of(bytes), MADV_DONTNEED);
  in_use[device] -= bytes;
  unpoisoned.erase(found->first);
  blocks.erase(found);
}

void* allocate_pinned(std::size_t bytes) {
  void* block = reserve(bytes, PROT_READ | PROT_WRITE);
  pinned[static_cast<char*>(block)] = bytes;
  return block;
}

bool is_pinned(const void* address, std::size_t bytes) {
  const auto* first = static_cast<const char*>(address);
  const auto after = pinned.upper_bound(first);
  return after != pinned.begin() && first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

OpenMemory::OpenMemory() {
  if (openings++ > 0) return;
  protect(PROT_READ | PROT_WRITE);
  for (const std::size_t offset : unpoisoned) poison(device_base + offset, blocks.at(offset).bytes + 1);
  unpoisoned.clear();
}

OpenMemory::~OpenMemory() {
  if (--openings == 0) protect(PROT_NONE);
}

void poison(void* block, std::size_t bytes) { std::fill_n(static_cast<std::uint16_t*>(block), bytes / 2, 0x7FFB); }

}  // namespace shim
