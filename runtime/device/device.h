/// All that the runtime asks of a processor. runtime/cpu/ and runtime/cuda/ each implement it.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "jit/custom/compiler.h"
#include "jit/planner.h"
#include "runtime/device/communicator.h"
#include "runtime/device/executable.h"
#include "runtime/device/place.h"

namespace jute {

/// A device's driver or one of its libraries is missing, or has refused a call.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A processor with its memory. It may queue work and return early, but does all work in the order of the calls.
///
/// A Device lives as long as the process. Its functions throw DeviceError, and are thread-safe unless they say that
/// they need the graph's lock.
class Device {
 public:
  explicit Device(Place place) : place_(place) {}
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  Place place() const { return place_; }

  /// Gives uninitialised memory, never null. Throws MemoryError if there is none even with the cache emptied.
  [[nodiscard]] virtual void* allocate(std::size_t bytes) = 0;
  /// Work that is already queued may still use the block. `bytes` is the size that was asked for.
  virtual void deallocate(void* block, std::size_t bytes) noexcept = 0;
  virtual void release_cached_memory() = 0;

  /// Copies from the host's memory, which the caller may reuse as soon as this returns.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  /// Copies to the host's memory, and so waits for the queued work.
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  /// Copies within the device's memory.
  virtual void copy(void* to, const void* from, std::size_t bytes) const = 0;
  virtual void fill(void* block, int byte, std::size_t bytes) const = 0;
  /// Returns when all queued work has finished.
  virtual void wait() const = 0;

  /// What this device's kernels are compiled for. Needs the graph's lock.
  virtual jit::Target target() const = 0;
  /// What this device and the flags ask of the planner. Needs the graph's lock.
  virtual jit::PlanOptions plan_options() const = 0;
  /// Loads a Plan for the `target` that `plan_options` gave, and compiles the kernels that are in no cache. Needs the
  /// CompilerLock, and on any device but the host the graph's lock too.
  virtual std::unique_ptr<Executable> load(jit::Plan plan, const jit::Target& target) = 0;

  // The rest have defaults, which suit a device that runs on the calling thread.

  /// The targets whose kernels run here, best first. Needs the graph's lock.
  virtual std::vector<jit::Target> runnable_targets() const { return {target()}; }

  /// Calls `work` with whatever state the device's libraries expect of a thread, such as a CUDA context.
  virtual void with_context(const std::function<void()>& work) const { work(); }

  /// Keeps someone else's `memory` alive until the work that is queued has run, without waiting for that.
  virtual void release_after_queued_work(std::shared_ptr<void> memory) noexcept { memory.reset(); }
  /// Drops the memory from `release_after_queued_work` whose work has run. Its owners' destructors may run any code.
  virtual void release_finished() {}

  using Launcher = std::function<void(const code_abi::Launch&)>;
  /// Loads the kernels that the host part of the user's code launches. Throws CompileError if it refuses the binary.
  virtual Launcher load_user_kernels(const jit::CodeBinary& /*binary*/) const { return nullptr; }

  /// Queues a collective straight between the ranks' devices. Returns false on every rank, with nothing queued, if
  /// that is not possible. The tensors then go through the host.
  virtual bool exchange(Communicator& /*job*/, const Exchange& /*exchange*/, const Tensor& /*input*/,
                        const Tensor& /*output*/) const {
    return false;
  }

  /// Whether this process was forked from the one that opened the device, and cannot use it for that reason.
  virtual bool is_lost_to_fork() const { return false; }

 private:
  Place place_;
};

/// Opens the device at its first use. Throws ValueError if there is no such device. runtime/devices.cpp defines this,
/// since it alone knows every kind of device.
Device& device_at(Place place);

/// Adds a device that has just been opened to those that the next three functions visit.
void register_open_device(Device& device);
void wait_for_devices();
void release_finished_on_devices();
void release_cached_memory_of_devices();

}  // namespace jute
