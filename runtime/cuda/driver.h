/// The CUDA driver, loaded by the first call that needs it.
#pragma once

#include "runtime/cuda/driver_api.h"

namespace jute::cuda {

/// Throws MemoryError or DeviceError for the `result` of the driver's function `symbol`.
[[noreturn]] void fail(const char* symbol, int result);

/// A function of the driver. Calling it throws on failure, and `attempt` gives the result instead.
template <class... Parameters>
struct Entry {
  const char* symbol;
  int (*attempt)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    if (const int result = attempt(arguments...); result != kSuccess) fail(symbol, result);
  }
};

struct Driver {
#define JUTE_DECLARE(name, symbol, ...) Entry<__VA_ARGS__> name{#symbol};
  JUTE_CUDA_DRIVER(JUTE_DECLARE)
#undef JUTE_DECLARE
};

/// Returns the initialised driver. Throws DeviceError, saying what is missing, if there is none or it finds no GPU.
const Driver& driver();

/// Whether this process was forked from one that had started the driver. Then `driver` throws.
bool lost_to_fork();

}  // namespace jute::cuda
