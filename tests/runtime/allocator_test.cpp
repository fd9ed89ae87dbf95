#include "runtime/process/allocator.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include "jit/ir/error.h"
#include "runtime/process/stats.h"
#include "tests/catch.h"
#include "tests/sandbox.h"

namespace jute {
namespace {

constexpr std::size_t kMiB = 1 << 20;

std::uintptr_t address_of(const void* block) { return reinterpret_cast<std::uintptr_t>(block); }

std::size_t mapped_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

TEST_CASE("blocks of every size are aligned, writable and apart", "[allocator]") {
  std::vector<std::size_t> sizes{0};
  for (std::size_t size = 1; size < 5 * kMiB; size += size / 9 + 1) sizes.push_back(size);
  for (std::size_t size = 64; size < 5 * kMiB; size *= 2) sizes.insert(sizes.end(), {size - 1, size, size + 1});

  // The second round gets cached blocks, many of which were first asked for at a smaller size.
  for (int round = 0; round < 2; ++round) {
    std::vector<std::pair<char*, std::size_t>> blocks;
    for (const std::size_t size : sizes) {
      blocks.emplace_back(static_cast<char*>(allocate(size)), size);
      std::memset(blocks.back().first, 1, size);
    }
    std::ranges::sort(blocks);
    const char* end = nullptr;
    for (const auto& [block, size] : blocks) {
      CHECK(address_of(block) % 64 == 0);
      CHECK(address_of(block) >= address_of(end));
      end = block + std::max<std::size_t>(size, 1);
      deallocate(block, size);
    }
  }
}

TEST_CASE("the block freed last is reused first", "[allocator]") {
  const std::size_t size = GENERATE(100, 100'000, 3'000'000);
  void* first = allocate(size);
  void* second = allocate(size);
  deallocate(first, size);
  deallocate(second, size);
  CHECK(allocate(size - 1) == second);
  CHECK(allocate(size) == first);
  deallocate(first, size);
  deallocate(second, size - 1);
}

TEST_CASE("equal large blocks start at different places in a page", "[allocator]") {
  release_cached_memory();
  std::vector<void*> blocks(8);
  std::set<std::uintptr_t> offsets;
  for (void*& block : blocks) {
    block = allocate(4 * kMiB);
    offsets.insert(address_of(block) % 4096 / 256);
  }
  CHECK(offsets.size() == blocks.size());
  for (void* block : blocks) deallocate(block, 4 * kMiB);
}

TEST_CASE("the counters follow live memory and keep its peak", "[allocator]") {
  const std::int64_t live = stats().live_bytes;
  const std::int64_t size = stats().peak_bytes - live + 1000;
  void* block = allocate(size);
  CHECK(stats().live_bytes == live + size);
  deallocate(block, size);
  CHECK(stats().live_bytes == live);
  CHECK(stats().peak_bytes == live + size);
}

TEST_CASE("sizes that do not recur are not hoarded", "[allocator]") {
  release_cached_memory();
  const std::size_t before = mapped_bytes();
  for (std::size_t size = kMiB; size < 200 * kMiB; size += size / 16) deallocate(allocate(size), size);
  CHECK(mapped_bytes() < before + 2 * static_cast<std::size_t>(stats().peak_bytes) + 64 * kMiB);
  release_cached_memory();
  CHECK(mapped_bytes() < before + kMiB);
}

TEST_CASE("an impossible size is a MemoryError that names it", "[allocator]") {
  const std::int64_t live = stats().live_bytes;
  CHECK_THROWS_WITH(allocate(std::size_t{1} << 55), ContainsSubstring("36028797018963968 bytes"));
  CHECK_THROWS_AS(allocate(SIZE_MAX), MemoryError);
  CHECK(stats().live_bytes == live);
}

TEST_CASE("cached blocks are given up when memory runs out", "[allocator]") {
  CHECK(testing::holds_in_child([] {
    release_cached_memory();
    deallocate(allocate(32 * kMiB), 32 * kMiB);
    const rlim_t limit = mapped_bytes() + 8 * kMiB;
    const rlimit limits{.rlim_cur = limit, .rlim_max = limit};
    return setrlimit(RLIMIT_AS, &limits) == 0 && allocate(24 * kMiB) != nullptr;
  }));
}

TEST_CASE("a child can allocate though it was forked while another thread did", "[allocator]") {
  const std::int64_t live = stats().live_bytes;
  const auto churn = [] { deallocate(allocate(256), 256); };
  {
    const std::jthread other([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) churn();
    });
    for (int child = 0; child < 10; ++child) {
      for (int turn = 0; turn < 1000; ++turn) churn();
      CHECK(testing::holds_in_child([] { return allocate(256) != nullptr; }));
    }
  }
  CHECK(stats().live_bytes == live);
}

}  // namespace
}  // namespace jute
