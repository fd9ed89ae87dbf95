#include "runtime/device/device.h"

#include <atomic>

namespace jute {
namespace {

struct OpenDevice {
  Device& device;
  const OpenDevice* next;
};

/// The list only grows and takes no lock, so a forked child can always read it.
constinit std::atomic<const OpenDevice*> open_devices = nullptr;

void for_each_usable_device(auto visit) {
  for (const OpenDevice* open = open_devices; open != nullptr; open = open->next) {
    if (!open->device.is_lost_to_fork()) visit(open->device);
  }
}

}  // namespace

void register_open_device(Device& device) {
  auto* added = new OpenDevice{device, open_devices};
  while (!open_devices.compare_exchange_weak(added->next, added)) {
  }
}

void wait_for_devices() {
  for_each_usable_device([](const Device& device) { device.wait(); });
}

void release_finished_on_devices() {
  for_each_usable_device([](Device& device) { device.release_finished(); });
}

void release_cached_memory_of_devices() {
  for_each_usable_device([](Device& device) { device.release_cached_memory(); });
}

}  // namespace jute
