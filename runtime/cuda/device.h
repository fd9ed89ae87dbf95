/// A GPU as jute uses it: one stream, on which all work is queued in order.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/cuda/driver.h"
#include "runtime/device/device.h"

namespace jute::cuda {

class Allocator;
class DeferredReleases;
class Staging;

/// Its functions need no current context. Its memory is aligned to 256 bytes.
class Device final : public jute::Device {
 public:
  explicit Device(int ordinal);
  ~Device() override;

  int ordinal() const { return place().ordinal; }
  const std::string& name() const { return name_; }
  /// The compute capability, as 90 for 9.0.
  int sm() const { return sm_; }
  int multiprocessors() const { return multiprocessors_; }
  /// The primary context, which the CUDA runtime and other frameworks share.
  Context context() const { return context_; }
  /// The stream is ordered with the default stream in both directions, so work that others queue there needs no event.
  Stream stream() const { return stream_; }
  /// Work that is queued here is captured into graphs. Others' use of the default stream would break a capture on the
  /// stream above.
  Stream capture_stream() const { return capture_stream_; }

  void* allocate(std::size_t bytes) override;
  void deallocate(void* block, std::size_t bytes) noexcept override;
  void release_cached_memory() override;

  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void copy(void* to, const void* from, std::size_t bytes) const override;
  void fill(void* block, int byte, std::size_t bytes) const override;
  void wait() const override;

  jit::Target target() const override;
  jit::PlanOptions plan_options() const override;
  std::unique_ptr<jute::Executable> load(jit::Plan plan, const jit::Target& target) override;

  void with_context(const std::function<void()>& work) const override;
  void release_after_queued_work(std::shared_ptr<void> memory) noexcept override;
  void release_finished() override;
  Launcher load_user_kernels(const jit::CodeBinary& binary) const override;
  bool exchange(Communicator& job, const Exchange& exchange, const Tensor& input, const Tensor& output) const override;
  bool is_lost_to_fork() const override { return lost_to_fork(); }

  /// Loads a cubin for the life of the process. Throws CompileError if the cubin is at fault: a cached cubin may come
  /// from a newer NVRTC than the driver knows, and must then count as a miss.
  Module load_module(std::string_view cubin) const;
  /// Finds a kernel, and allows its launches all the shared memory that the device has.
  Function function(Module module, const std::string& name) const;
  void launch(const KernelLaunch& launch) const;

  /// Makes later work on the `other` stream wait for all that is queued on this device's.
  void hand_over_to(Stream other) const;
  /// The reverse.
  void take_over_from(Stream other) const;

  /// Returns how long the GPU takes over the work that `queue` queues.
  float milliseconds_of(const std::function<void()>& queue) const;

 private:
  /// Returns the result of `call` to the driver. If the GPU is full, it empties the allocator's cache and calls again.
  int with_room(const std::function<int()>& call) const;

  int sm_, multiprocessors_, most_shared_bytes_;
  std::string name_;
  Context context_ = nullptr;
  Stream stream_ = nullptr, capture_stream_ = nullptr;
  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<Staging> staging_;
  std::unique_ptr<DeferredReleases> deferred_releases_;
};

/// Opens the GPU at its first use. Throws ValueError if the driver has no such device.
Device& device(int ordinal);
/// The number of GPUs, or 0 if there is no driver.
int device_count();

/// Throws DeviceError unless Programs can run on `device`: it must be new enough, and NVRTC must be there.
void require_usable(const Device& device);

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

}  // namespace jute::cuda
