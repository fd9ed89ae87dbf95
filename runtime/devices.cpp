#include "runtime/devices.h"

#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <string_view>

#include "jit/cuda/libraries.h"
#include "runtime/cpu/device.h"
#include "runtime/cuda/device.h"
#include "runtime/graph/tape.h"
#include "runtime/process/embedder.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

/// This process's rank on its machine, which picks its GPU. It is 0 once a device has been chosen.
constinit std::atomic<int> rank_on_machine = 0;

/// Throws DeviceError unless Programs can run there.
void open_device(int ordinal) {
  const Waiting waiting;
  cuda::require_usable(cuda::device(ordinal));
}

Place place_for(bool use_cuda, int device_id) { return use_cuda ? Place{DeviceKind::cuda, device_id} : kHost; }

bool may_fall_back() {
  const char* setting = std::getenv("JUTE_CUDA_FALLBACK");
  return setting != nullptr && std::string_view(setting) == "1";
}

void move_to(bool use_cuda, int device_id) {
  const GraphLock lock;
  const auto set = [&] {
    flags().use_cuda = use_cuda;
    flags().device_id = device_id;
  };
  try {
    if (place_for(use_cuda, device_id) != current_place() && !cuda::lost_to_fork()) flush();
  } catch (...) {
    set();  // The user must be able to leave a device whose memory is full.
    throw;
  }
  set();
}

}  // namespace

Device& device_at(Place place) {
  switch (place.kind) {
    case DeviceKind::cpu: return cpu::device();
    case DeviceKind::cuda: return cuda::device(place.ordinal);
  }
  throw InternalError("every kind of device has a case");
}

Place current_place() { return place_for(flags().use_cuda, flags().device_id); }

void add_package_folder(const std::string& folder) { jit::add_package_folder(folder); }

int device_count() {
  const Waiting waiting;
  return cuda::device_count();
}

std::vector<std::string> device_names() {
  std::vector<std::string> names(cuda::device_count());
  for (int ordinal = 0; std::string & name : names) {
    const cuda::Device& device = cuda::device(ordinal++);
    name = fmt::format("{} (sm_{})", device.name(), device.sm());
  }
  return names;
}

std::vector<int> device_architectures() {
  std::vector<int> architectures(device_count());
  for (int ordinal = 0; int& sm : architectures) sm = cuda::device(ordinal++).sm();
  return architectures;
}

void set_use_cuda(bool use_cuda) {
  if (use_cuda != flags().use_cuda) Tape::spoil("changes the device");
  if (use_cuda && rank_on_machine > 0 && device_count() > 0) set_device_id(rank_on_machine % device_count());
  try {
    if (use_cuda && !flags().use_cuda) open_device(flags().device_id);
  } catch (const DeviceError& error) {
    if (!may_fall_back()) throw DeviceError(fmt::format("use_cuda: {}", error.what()));
    static constinit std::atomic<bool> warned = false;
    if (!warned.exchange(true)) {
      embedder().warn(fmt::format("use_cuda: {}. JUTE_CUDA_FALLBACK is set, so this runs on the CPU", error.what()));
    }
    return;
  }
  move_to(use_cuda, flags().device_id);
}

void set_device_id(int device_id) {
  if (device_id < 0) throw ValueError(fmt::format("device_id is {}; GPUs are counted from 0", device_id));
  if (flags().use_cuda) open_device(device_id);
  rank_on_machine = 0;
  move_to(flags().use_cuda, device_id);
}

void set_local_rank(int local_rank) { rank_on_machine = local_rank; }

}  // namespace jute
