#include "runtime/cuda/device.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "jit/cuda/libraries.h"
#include "jit/cuda/target.h"
#include "jit/custom/cuda_split.h"
#include "jit/ir/error.h"
#include "runtime/cuda/allocator.h"
#include "runtime/cuda/deferred_releases.h"
#include "runtime/cuda/executable.h"
#include "runtime/cuda/kernel_store.h"
#include "runtime/cuda/libraries/nccl.h"
#include "runtime/cuda/staging.h"
#include "runtime/process/allocator.h"
#include "runtime/process/flags.h"

namespace jute::cuda {
namespace {

constexpr int kMostDevices = 64;

/// Never destroyed: the driver may be gone before this library's destructors run.
constinit std::array<std::atomic<Device*>, kMostDevices> open_devices{};

/// Returns a new event, which happens when the work that is now queued on `stream` has run.
std::unique_ptr<CUevent_st, int (*)(Event)> recorded_event(Stream stream, unsigned flags) {
  Event event = nullptr;
  driver().create_event(&event, flags);
  std::unique_ptr<CUevent_st, int (*)(Event)> owner(event, driver().destroy_event.attempt);
  driver().record_event(event, stream);
  return owner;
}

}  // namespace

Device::Device(int ordinal) : jute::Device({DeviceKind::cuda, ordinal}) {
  int handle = 0;
  driver().device_at(&handle, ordinal);
  const auto attribute = [handle](int which) {
    int value = 0;
    driver().device_attribute(&value, which, handle);
    return value;
  };
  sm_ = 10 * attribute(kMajorVersion) + attribute(kMinorVersion);
  multiprocessors_ = attribute(kMultiprocessors);
  most_shared_bytes_ = attribute(kMostSharedBytes);
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size(), handle);
  name_ = name.data();

  driver().retain_context(&context_, handle);
  const DeviceScope scope(*this);
  driver().create_stream(&stream_, kBlockingStream);
  driver().create_stream(&capture_stream_, kNonBlockingStream);
  allocator_ = std::make_unique<Allocator>(*this);
  staging_ = std::make_unique<Staging>(stream_);
  deferred_releases_ = std::make_unique<DeferredReleases>(*this);
}

Device::~Device() = default;

void* Device::allocate(std::size_t bytes) {
  void* block = allocator_->allocate(bytes);
  count_device_bytes(static_cast<std::int64_t>(bytes));
  return block;
}

void Device::deallocate(void* block, std::size_t bytes) noexcept {
  if (lost_to_fork()) return;
  allocator_->deallocate(block);
  count_device_bytes(-static_cast<std::int64_t>(bytes));
}

void Device::release_cached_memory() { allocator_->release_cache(); }

void Device::upload(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(*this);
  staging_->upload(static_cast<char*>(to), static_cast<const char*>(from), bytes);
}

void Device::download(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(*this);
  await_collectives(*this);
  staging_->download(static_cast<char*>(to), static_cast<const char*>(from), bytes);
}

void Device::copy(void* to, const void* from, std::size_t bytes) const {
  const DeviceScope scope(*this);
  if (bytes > 0) driver().copy(to, from, bytes, stream_);
}

void Device::fill(void* block, int byte, std::size_t bytes) const {
  const DeviceScope scope(*this);
  if (bytes > 0) driver().fill(block, byte, bytes, stream_);
}

void Device::wait() const {
  const DeviceScope scope(*this);
  await_collectives(*this);
  driver().wait_for_stream(stream_);
}

jit::Target Device::target() const { return target_of(*this); }

jit::PlanOptions Device::plan_options() const {
  return {.target = target(), .fuse = !flags().no_fuse, .use_tensorcore = flags().use_tensorcore};
}

std::unique_ptr<jute::Executable> Device::load(jit::Plan plan, const jit::Target& /*target*/) {
  return std::make_unique<Executable>(std::move(plan), *this);
}

void Device::with_context(const std::function<void()>& work) const {
  const DeviceScope scope(*this);
  work();
}

void Device::release_after_queued_work(std::shared_ptr<void> memory) noexcept {
  try {
    deferred_releases_->add(std::move(memory));
    deferred_releases_->release_finished();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): such a device runs nothing more.
  }
}

void Device::release_finished() { deferred_releases_->release_finished(); }

Device::Launcher Device::load_user_kernels(const jit::CodeBinary& binary) const {
  if (binary.kernels == 0) return nullptr;
  Module module = load_module(binary.cubin);
  std::vector<Function> kernels;
  kernels.reserve(binary.kernels);
  for (std::size_t k = 0; k < binary.kernels; ++k) kernels.push_back(function(module, jit::entry_name(k)));
  return [this, kernels = std::move(kernels)](const code_abi::Launch& request) {
    const auto& [kernel, blocks, threads, shared_bytes, arguments] = request;
    launch({.function = kernels[kernel],
            .grid = {blocks[0], blocks[1], blocks[2]},
            .block = {threads[0], threads[1], threads[2]},
            .shared_bytes = static_cast<unsigned>(shared_bytes),
            .parameters = arguments});
  };
}

bool Device::exchange(Communicator& job, const Exchange& exchange, const Tensor& input, const Tensor& output) const {
  return exchange_by_nccl(job, exchange, input, output, *this);
}

int Device::with_room(const std::function<int()>& call) const {
  const int result = call();
  if (result != kOutOfMemory) return result;
  allocator_->release_cache();
  return call();
}

Module Device::load_module(std::string_view cubin) const {
  const DeviceScope scope(*this);
  Module module = nullptr;
  const auto& load = driver().load_module;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): ELF has a size.
  const int result = with_room([&] { return load.attempt(&module, cubin.data()); });
  try {
    if (result != kSuccess) fail(load.symbol, result);
  } catch (const DeviceError& error) {
    if (result != kInvalidImage && result != kNoBinaryForGpu && result != kInvalidSource) throw;
    throw jit::CompileError(error.what());
  }
  return module;
}

Function Device::function(Module module, const std::string& name) const {
  const DeviceScope scope(*this);
  Function function = nullptr;
  // The driver may put a kernel into the GPU's memory only now.
  const int result = with_room([&] { return driver().find_function.attempt(&function, module, name.c_str()); });
  if (result != kSuccess) fail(driver().find_function.symbol, result);
  int static_bytes = 0;
  driver().function_attribute(&static_bytes, kStaticSharedBytes, function);
  driver().set_function_attribute(function, kDynamicSharedLimit, most_shared_bytes_ - static_bytes);
  return function;
}

void Device::launch(const KernelLaunch& launch) const {
  const DeviceScope scope(*this);
  driver().launch(launch.function, launch.grid.x, launch.grid.y, launch.grid.z, launch.block.x, launch.block.y,
                  launch.block.z, launch.shared_bytes, stream_, launch.parameters, nullptr);
}

void Device::hand_over_to(Stream other) const {
  const DeviceScope scope(*this);
  driver().order_after(other, recorded_event(stream_, kUntimedEvent).get(), 0);
}

void Device::take_over_from(Stream other) const {
  const DeviceScope scope(*this);
  driver().order_after(stream_, recorded_event(other, kUntimedEvent).get(), 0);
}

float Device::milliseconds_of(const std::function<void()>& queue) const {
  const DeviceScope scope(*this);
  const auto start = recorded_event(stream_, kTimedEvent);
  queue();
  const auto end = recorded_event(stream_, kTimedEvent);
  wait();
  float milliseconds = 0;
  driver().time_between(&milliseconds, start.get(), end.get());
  return milliseconds;
}

Device& device(int ordinal) {
  const Driver& calls = driver();
  const bool fits = ordinal >= 0 && ordinal < kMostDevices;
  if (Device* open = fits ? open_devices[ordinal].load() : nullptr) return *open;
  int count = 0;
  calls.device_count(&count);
  if (!fits || ordinal >= count) {
    throw ValueError(
        fmt::format("device_id is {}, but this process sees {} GPU{}", ordinal, count, count == 1 ? "" : "s"));
  }
  static constinit std::mutex opening;
  const std::scoped_lock lock(opening);
  if (open_devices[ordinal] == nullptr) {
    open_devices[ordinal] = new Device(ordinal);
    register_open_device(*open_devices[ordinal]);
  }
  return *open_devices[ordinal];
}

int device_count() {
  int count = 0;
  try {
    driver().device_count(&count);
  } catch (const DeviceError&) {
    return 0;
  }
  return count;
}

void require_usable(const Device& device) {
  if (device.sm() < jit::kLeastSm) {
    throw DeviceError(fmt::format("the GPU {} is an sm_{}, and jute needs sm_{} or newer", device.name(), device.sm(),
                                  jit::kLeastSm));
  }
  if (flags().forbid_compile) return;  // A prewarmed cache needs no compiler.
  if (const jit::NvidiaLibrary& nvrtc = jit::nvidia_library(jit::Nvidia::nvrtc); !nvrtc) {
    throw DeviceError(nvrtc.problem);
  }
}

}  // namespace jute::cuda
