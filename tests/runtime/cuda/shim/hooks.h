/// What a kernel that was compiled for the CPU and the shim know of each other. Both compile this file.
#pragma once

namespace shim {

inline constexpr int kMostParameters = 128;

struct Kernel {
  const char* name;
  /// Runs one thread.
  void (*run)(void* const* parameters);
  /// By its __launch_bounds__.
  int most_threads;
  int parameter_count;
  int parameter_bytes[kMostParameters];
};

/// A module's one symbol, `jute_shim_module`.
struct ModuleTable {
  /// Ends with null.
  const Kernel* const* kernels;
  /// Around all its __shared__ variables.
  char* shared_begin;
  char* shared_end;
};

struct Exchanged {
  /// The source lane's.
  unsigned long long value;
  /// The lanes that took part, and those of them whose value is not 0.
  unsigned lanes, ballot;
};

extern "C" {
/// Gives how many threads voted. All threads of a block must come to the same `line`.
int jute_shim_barrier(int line, bool vote);
/// With a negative `source` it is __syncwarp, which alone of these orders memory.
Exchanged jute_shim_exchange(unsigned mask, unsigned long long value, int source);
void jute_shim_atomic_load(void* value, const void* address, int bytes);
void jute_shim_atomic_store(void* address, const void* value, int bytes);
void jute_shim_trap(const char* reason);
}

}  // namespace shim
