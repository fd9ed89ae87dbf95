#include "runtime/process/allocator.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>

#include "jit/ir/error.h"
#include "jit/ir/sizes.h"
#include "runtime/process/stats.h"

namespace jute {
namespace {

constexpr std::size_t kLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
/// Blocks of this size and more are mapped one by one, so that releasing them really returns their memory.
constexpr std::size_t kMappedSize = std::size_t{64} << 10;
/// 4K aliasing: a CPU delays a load after a recent store whose address is the same modulo this.
constexpr std::size_t kAliasPeriod = 4096;
/// No address space holds more.
constexpr std::size_t kLargestSize = std::size_t{1} << 56;

/// Size classes go up by one cache line to 16 lines, then in eight steps per doubling. At most an eighth is wasted.
constexpr std::size_t class_of(std::size_t bytes) {
  const std::size_t last_line = (std::max<std::size_t>(bytes, 1) - 1) / kLine;
  const std::size_t shift = std::bit_width(last_line >> 4);
  return 8 * shift + (last_line >> shift);
}

constexpr std::size_t size_of(std::size_t size_class) {
  const std::size_t shift = std::max<std::size_t>(size_class / 8, 1) - 1;
  return ((size_class - 8 * shift + 1) << shift) * kLine;
}

/// A mapping has room for its block to start anywhere in the first kAliasPeriod bytes.
std::size_t mapping_size(std::size_t size) { return round_up(size + kAliasPeriod, getpagesize()); }

/// Returns null on failure. `serial` staggers successive blocks, or equal tensors would meet in the same cache sets.
void* take_from_system(std::size_t size, std::size_t serial) {
  if (size < kMappedSize) return std::aligned_alloc(kLine, size);

  const std::size_t length = mapping_size(size);
  const std::size_t slack = size >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* start = static_cast<char*>(mapped);
  if (slack > 0) {
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(start) % kHugePage;
    if (lead > 0) munmap(start, lead);
    start += lead;
    munmap(start + length, slack - lead);
    madvise(start, length, MADV_HUGEPAGE);
  }
  // With a step of 23 lines, any eight successive blocks lie at least five lines apart.
  return start + serial * 23 * kLine % kAliasPeriod;
}

void return_to_system(void* block, std::size_t size) {
  if (size < kMappedSize) {
    std::free(block);
  } else {
    munmap(static_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % kAliasPeriod, mapping_size(size));
  }
}

/// With JUTE_GUARD_PAGES set, each block has a mapping of its own, and touches a page that may not be accessed: after
/// its last byte if the variable is "after", else before its first. So a kernel that overruns a tensor crashes at once.
enum class Guard : std::uint8_t { none, before, after };

Guard guard() {
  static const Guard chosen = [] {
    const char* side = std::getenv("JUTE_GUARD_PAGES");
    return side == nullptr ? Guard::none : std::string_view(side) == "after" ? Guard::after : Guard::before;
  }();
  return chosen;
}

void* take_guarded(std::size_t bytes) {
  const std::size_t page = getpagesize(), length = round_up(bytes, page);
  void* mapped = mmap(nullptr, length + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* start = static_cast<char*>(mapped) + page;
  mprotect(start, length, PROT_READ | PROT_WRITE);
  std::memset(start, 0xff, length);  // NaN, so that reading what nobody wrote shows.
  return guard() == Guard::after ? start + length - bytes : start;
}

void return_guarded(void* block, std::size_t bytes) {
  const std::size_t page = getpagesize();
  munmap(static_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % page - page,
         round_up(bytes, page) + 2 * page);
}

/// Two bounds hold. The cache is at most an eighth of the machine's memory. And before fresh memory is taken, cached
/// and live blocks together are cut to 1.5 times the peak of live memory, plus kAllowance.
class Allocator {
 public:
  /// Returns null on failure.
  void* allocate(std::size_t bytes) {
    const std::size_t size_class = class_of(bytes), size = size_of(size_class);
    const std::scoped_lock lock(mutex);
    Bin& bin = bins_[size_class];
    void* block = bin.top != nullptr ? pop(bin) : guard() == Guard::none ? fresh_block(size) : take_guarded(bytes);
    if (block == nullptr) return nullptr;
    live_ += size;
    most_live_ = std::max(most_live_, live_);
    count_live_bytes(static_cast<std::int64_t>(bytes));
    return block;
  }

  void deallocate(void* block, std::size_t bytes) {
    static const std::size_t most_cached = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize() / 8;
    const std::size_t size_class = class_of(bytes), size = size_of(size_class);
    const std::scoped_lock lock(mutex);
    live_ -= size;
    count_live_bytes(-static_cast<std::int64_t>(bytes));
    if (guard() != Guard::none) return return_guarded(block, bytes);
    if (size > most_cached) {
      return_to_system(block, size);
      return;
    }
    Bin& bin = bins_[size_class];
    bin = {.top = new (block) FreeBlock{bin.top}, .last_filled = ++clock_};
    cached_ += size;
    shrink_cache_to(most_cached);
  }

  void release_cache() {
    const std::scoped_lock lock(mutex);
    shrink_cache_to(0);
  }

  /// The lock orders the writers, so no atomic addition is needed.
  static void count_live_bytes(std::int64_t change) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    const std::int64_t live = stats().live_bytes.load(kRelaxed) + change;
    stats().live_bytes.store(live, kRelaxed);
    if (live > stats().peak_bytes.load(kRelaxed)) stats().peak_bytes.store(live, kRelaxed);
  }

  std::mutex mutex;

 private:
  static constexpr std::size_t kAllowance = std::size_t{64} << 20;

  struct FreeBlock {
    FreeBlock* next;
  };

  /// The free blocks of one size. The one freed last is on top, since it is likeliest to be in the CPU's cache.
  struct Bin {
    FreeBlock* top = nullptr;
    std::uint64_t last_filled = 0;
  };

  [[nodiscard]] std::size_t block_size(const Bin& bin) const { return size_of(&bin - bins_.data()); }

  void* pop(Bin& bin) {
    FreeBlock* block = bin.top;
    bin.top = block->next;
    cached_ -= block_size(bin);
    return block;
  }

  void* fresh_block(std::size_t size) {
    const std::size_t needed = live_ + size, peak = std::max(most_live_, needed);
    shrink_cache_to(peak + peak / 2 + kAllowance - needed);
    const std::size_t serial = size >= kMappedSize ? mappings_made_++ : 0;
    if (void* block = take_from_system(size, serial)) return block;
    shrink_cache_to(0);
    return take_from_system(size, serial);
  }

  /// Frees cached blocks, starting with the sizes that have gone unused for longest.
  void shrink_cache_to(std::size_t bound) {
    while (cached_ > bound) {
      Bin& stalest = *std::ranges::min_element(
          bins_, {}, [](const Bin& bin) { return bin.top != nullptr ? bin.last_filled : UINT64_MAX; });
      while (stalest.top != nullptr && cached_ > bound) return_to_system(pop(stalest), block_size(stalest));
    }
  }

  std::array<Bin, class_of(kLargestSize) + 1> bins_{};
  std::size_t live_ = 0, most_live_ = 0, cached_ = 0;
  std::size_t mappings_made_ = 0;
  std::uint64_t clock_ = 0;
};

constinit Allocator allocator;

/// Handlers that are registered first take their locks last, and this lock must come after the graph's.
[[gnu::constructor(101)]] void hold_allocator_across_fork() {
  const auto unlock = [] { allocator.mutex.unlock(); };
  pthread_atfork([] { allocator.mutex.lock(); }, unlock, unlock);
}

}  // namespace

void* allocate(std::size_t bytes) {
  if (void* block = bytes <= kLargestSize ? allocator.allocate(bytes) : nullptr) return block;
  constexpr double kGiB = 1 << 30;
  throw MemoryError(fmt::format("out of memory: cannot allocate {} bytes ({:.2f} GiB), with {:.2f} GiB in use by jute",
                                bytes, static_cast<double>(bytes) / kGiB,
                                static_cast<double>(stats().live_bytes.load()) / kGiB));
}

void deallocate(void* block, std::size_t bytes) noexcept {
  if (block != nullptr) allocator.deallocate(block, bytes);
}

void count_device_bytes(std::int64_t change) noexcept {
  const std::scoped_lock lock(allocator.mutex);
  Allocator::count_live_bytes(change);
}

void release_cached_memory() { allocator.release_cache(); }

}  // namespace jute
