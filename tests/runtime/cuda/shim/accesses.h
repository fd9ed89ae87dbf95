/// Checks each load and store of a kernel: that the memory is the device's, and that shared memory has no race.
#pragma once

#include <cstddef>

#include "tests/runtime/cuda/shim/threads.h"

namespace shim {

/// As an H100 has.
inline constexpr std::size_t kSharedMemoryBytes = std::size_t{227} << 10;

char* dynamic_shared_memory();

void watch_accesses_of(const Launch& launch);
void poison_shared_memory();

/// They end the launch at a fault.
void check_load(const void* address, std::size_t bytes);
void check_store(const void* address, std::size_t bytes);

}  // namespace shim
