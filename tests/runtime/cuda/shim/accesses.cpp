#include "tests/runtime/cuda/shim/accesses.h"

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <span>

#include "tests/runtime/cuda/shim/memory.h"

namespace shim {
namespace {

enum class Access : std::uint8_t { load, store, atomic };

struct Touch {
  unsigned block_epoch = 0, warp_epoch = 0;
  std::int16_t thread = 0;
  bool is_atomic = false;
};

/// Threads run one at a time between barriers. So if any other thread has read a byte before one that writes it, the
/// first to read it was another, or is about to meet the written byte.
struct History {
  Touch last_store, first_load;
};

struct Range {
  const char* begin = nullptr;
  std::size_t bytes = 0;

  std::size_t offset_of(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(begin);
  }
  bool holds(const void* address, std::size_t count) const {
    return offset_of(address) < bytes && count <= bytes - offset_of(address);
  }
};

/// Aligned to 16 bytes and no more.
alignas(32) std::array<char, 16 + kSharedMemoryBytes> dynamic_shared;
std::array<History, kSharedMemoryBytes> histories;
Range parameters, static_part, dynamic_part, module_data;
int device = 0;

bool is_recent(const Touch& touch) {
  return touch.block_epoch == now.block_epoch &&
         (touch.thread / kWarp != now.thread / kWarp || touch.warp_epoch == now.warp_epoch);
}

[[noreturn, gnu::cold]] void report(const char* what, const void* address, std::size_t bytes, Access access) {
  static std::array<char, 200> text;
  const char* verb = access == Access::load ? "load" : "store";
  std::snprintf(text.data(), text.size(), "a %s of %zu bytes at %p %s", verb, bytes, address, what);
  abandon(text.data());
}

void check_order(std::size_t offset, const void* address, std::size_t bytes, Access access) {
  const Touch own{now.block_epoch, now.warp_epoch, static_cast<std::int16_t>(now.thread), access == Access::atomic};
  const auto races = [&](const Touch& touch) {
    return is_recent(touch) && touch.thread != own.thread && !(touch.is_atomic && own.is_atomic);
  };
  // Wide accesses are followed by their words' first bytes, which narrow ones need not share.
  const std::size_t step = (offset | bytes) % 4 == 0 ? 4 : 1;
  for (std::size_t at = offset; at < offset + bytes; at += step) {
    History& history = histories[at];
    if (races(history.last_store) || (access != Access::load && races(history.first_load))) {
      report("in shared memory that races with another thread's", address, bytes, access);
    }
    if (access != Access::load) {
      history.last_store = own;
    } else if (!is_recent(history.first_load)) {
      history.first_load = own;
    }
  }
}

void check(const void* address, std::size_t bytes, Access access) {
  const Range built_ins{reinterpret_cast<const char*>(&coordinates), sizeof(coordinates)};
  if (access == Access::load && (parameters.holds(address, bytes) || built_ins.holds(address, bytes))) return;
  if (is_device_address(address)) {
    if (!is_live(device, address, bytes)) report("outside this device's blocks", address, bytes, access);
  } else if (dynamic_part.holds(address, bytes)) {
    check_order(dynamic_part.offset_of(address), address, bytes, access);
  } else if (static_part.holds(address, bytes)) {
    check_order(dynamic_part.bytes + static_part.offset_of(address), address, bytes, access);
  } else if (!Range{stacks, kMostThreads * kStackBytes}.holds(address, bytes) && !module_data.holds(address, bytes) &&
             !is_pinned(address, bytes)) {
    report("that is in no memory of the device", address, bytes, access);
  }
}

void check_atomic(const void* address, int bytes) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0) abandon("a misaligned atomic");
  check(address, bytes, Access::atomic);
}

}  // namespace

char* dynamic_shared_memory() { return dynamic_shared.data() + 16; }

void watch_accesses_of(const Launch& launch) {
  const ModuleTable& table = *launch.cubin->table;
  device = launch.device;
  parameters = {reinterpret_cast<const char*>(launch.parameters.data()), std::span(launch.parameters).size_bytes()};
  static_part = {table.shared_begin, static_cast<std::size_t>(table.shared_end - table.shared_begin)};
  dynamic_part = {dynamic_shared_memory(), launch.shared_bytes};
  module_data = {reinterpret_cast<const char*>(&table) - launch.cubin->reach, 2 * launch.cubin->reach};
}

void poison_shared_memory() {
  for (const Range& part : {static_part, dynamic_part}) poison(const_cast<char*>(part.begin), part.bytes);
}

void check_load(const void* address, std::size_t bytes) { check(address, bytes, Access::load); }

void check_store(const void* address, std::size_t bytes) { check(address, bytes, Access::store); }

void jute_shim_atomic_load(void* value, const void* address, int bytes) {
  check_atomic(address, bytes);
  std::memcpy(value, address, bytes);
}

void jute_shim_atomic_store(void* address, const void* value, int bytes) { std::memcpy(address, value, bytes); }

}  // namespace shim
