#include "runtime/cuda/driver.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "jit/cuda/libraries.h"
#include "jit/ir/error.h"
#include "runtime/device/device.h"

namespace jute::cuda {
namespace {

constexpr int kLeastVersion = 12000;

constinit Driver entries;
constinit std::atomic<bool> forked = false;

std::string describe(int result) {
  const char* name = nullptr;
  const char* text = nullptr;
  entries.error_name.attempt(result, &name);
  entries.error_text.attempt(result, &text);
  return name != nullptr && text != nullptr ? fmt::format("{} ({})", text, name) : fmt::format("error {}", result);
}

/// Whether `result` is a kernel's failure, which every later call in the context returns too.
bool is_sticky(int result) {
  constexpr std::array kSticky{
      kUncorrectableMemory, kIllegalAddress,    kLaunchTimeout,       kAssertionFailed,       kStackError,
      kIllegalInstruction,  kMisalignedAddress, kInvalidAddressSpace, kInvalidProgramCounter, kLaunchFailed};
  return std::ranges::count(kSticky, result) > 0;
}

/// Loads and initialises the driver. Returns why it cannot be used, or "" if it can.
std::string start() {
  const jit::NvidiaLibrary& library = jit::nvidia_library(jit::Nvidia::driver);
  int version = 0;
  library.bind(entries.version.attempt, entries.version.symbol);
  if (entries.version.attempt(&version) == kSuccess && version < kLeastVersion) {
    return fmt::format("NVIDIA's driver supports CUDA {}.{}, and jute needs {} or newer", version / 1000,
                       version % 1000 / 10, kLeastVersion / 1000);
  }
#define JUTE_BIND(name, symbol, ...) library.bind(entries.name.attempt, #symbol);
  JUTE_CUDA_DRIVER(JUTE_BIND)
#undef JUTE_BIND
  if (const int result = entries.init.attempt(0); result != kSuccess) {
    return fmt::format("NVIDIA's driver offers no GPU: {}. See nvidia-smi and CUDA_VISIBLE_DEVICES", describe(result));
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return {};
}

}  // namespace

void fail(const char* symbol, int result) {
  const std::string message = fmt::format("CUDA's {} failed: {}", symbol, describe(result));
  if (result == kOutOfMemory) throw MemoryError(message);
  if (!is_sticky(result)) throw DeviceError(message);
  throw DeviceError(message +
                    ". An earlier kernel has failed, and this GPU can run nothing more until the process is restarted. "
                    "With CUDA_LAUNCH_BLOCKING=1, the error comes from the kernel's own launch");
}

const Driver& driver() {
  if (forked) {
    throw DeviceError(
        "CUDA cannot be used in a process that was forked after its parent had started CUDA, and values on the GPU "
        "cannot be read there. Use multiprocessing's \"spawn\" method, or set use_cuda = 0 in the child and give it "
        "NumPy arrays");
  }
  static constinit std::atomic<bool> found = false;
  if (!found) {
    const jit::NvidiaLibrary& library = jit::nvidia_library(jit::Nvidia::driver);
    if (!library) throw DeviceError(library.problem);
    found = true;
  }
  static const std::string& problem = *new std::string(start());  // Other threads may outlive main.
  if (!problem.empty()) throw DeviceError(problem);
  return entries;
}

bool lost_to_fork() { return forked; }

}  // namespace jute::cuda
