#include "runtime/process/headroom.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "jit/ir/error.h"
#include "runtime/process/allocator.h"

namespace jute {
namespace {

/// Enough to load the compiler as well, and for an unusually large kernel.
constexpr std::size_t kAmpleBytes = std::size_t{256} << 20;

bool can_take(std::size_t bytes) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mapped != MAP_FAILED && munmap(mapped, bytes) == 0;
}

}  // namespace

void require_headroom(std::size_t bytes) {
  if (can_take(bytes + kAmpleBytes)) return;
  release_cached_memory();
  if (can_take(bytes)) return;
  throw MemoryError(fmt::format("out of memory: a new kernel needs {} MiB to be free", bytes >> 20));
}

}  // namespace jute
