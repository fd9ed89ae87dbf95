/// A GPU as jute uses it: one stream, on which all work is queued in order.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/cuda/driver.h"

namespace jute::cuda {

class Allocator;
class Staging;

/// It lives as long as the process. All functions are thread-safe, need no current context, and throw DeviceError.
class Device {
 public:
  explicit Device(int ordinal);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  int ordinal() const { return ordinal_; }
  const std::string& name() const { return name_; }
  /// 90 for compute capability 9.0.
  int sm() const { return sm_; }
  int multiprocessors() const { return multiprocessors_; }
  /// The primary context, which the CUDA runtime and other frameworks share.
  Context context() const { return context_; }
  /// It is ordered with the default stream, both ways. So work that others queue there needs no event.
  Stream stream() const { return stream_; }

  /// Uninitialised, aligned to 256 bytes, and never null. Throws MemoryError if it fails even with the cache emptied.
  [[nodiscard]] void* allocate(std::size_t bytes);
  /// Work that is queued on `stream` already may still use the block. `bytes` is the size that was asked for.
  void deallocate(void* block, std::size_t bytes) noexcept;
  void release_cached_memory();

  /// It has read `from` when it returns, and need not wait for the stream.
  void upload(void* to, const void* from, std::size_t bytes);
  /// Waits for the stream.
  void download(void* to, const void* from, std::size_t bytes);
  void copy(void* to, const void* from, std::size_t bytes) const;
  void clear(void* block, std::size_t bytes) const;

  /// For good. runtime/cuda/kernel_store.h gives modules from source.
  Module load(std::string_view cubin) const;
  /// Its launches may ask for all the shared memory that the device has.
  Function function(Module module, const std::string& name) const;
  void launch(const KernelLaunch& launch) const;

  /// Until all that is queued has run.
  void wait() const;
  /// Makes later work on another stream wait for all that is queued here.
  void hand_over_to(Stream other) const;

 private:
  int ordinal_, sm_, multiprocessors_, most_shared_bytes_;
  std::string name_;
  Context context_ = nullptr;
  Stream stream_ = nullptr;
  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<Staging> staging_;
};

/// Opens it at first use. Throws ValueError if the driver has no such device.
Device& device(int ordinal);
/// That of `flags().device_id`.
Device& current_device();
/// 0 if there is no driver.
int device_count();

/// Both concern the devices that are open, so they never start the driver.
void wait_for_devices();
void release_device_caches();

/// Makes a device's context current on this thread, as calls of the driver and of CUDA's libraries require.
/// Opaque::launch and a Plan's library calls run inside one.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device) : driver_(driver()) { driver_.push_context(device.context()); }
  ~DeviceScope() {
    Context left = nullptr;
    driver_.pop_context.attempt(&left);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  const Driver& driver_;
};

/// Memory on a device. It may go as soon as the work that uses it is queued.
class Scratch {
 public:
  Scratch(Device& device, std::size_t bytes) : device_(device), data_(device.allocate(bytes)), bytes_(bytes) {}
  ~Scratch() { device_.deallocate(data_, bytes_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void* data() const { return data_; }

 private:
  Device& device_;
  void* data_;
  std::size_t bytes_;
};

}  // namespace jute::cuda
