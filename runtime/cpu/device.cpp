#include "runtime/cpu/device.h"

#include <fmt/core.h>

#include <utility>

#include "jit/ir/error.h"
#include "runtime/cpu/executable.h"
#include "runtime/cpu/kernel_store.h"
#include "runtime/process/allocator.h"
#include "runtime/process/bytes.h"
#include "runtime/process/flags.h"
#include "runtime/process/thread_pool.h"

namespace jute::cpu {
namespace {

jit::CpuTarget current_target() {
  static const jit::CpuTarget native = jit::host_target(cpu_isa());
  const int lanes = flags().vector_lanes == 0 ? native.lanes : flags().vector_lanes;
  if (lanes != 4 && lanes != 8 && lanes != 16) {
    throw ValueError(fmt::format("flags.vector_lanes is {}; expected 4, 8, 16, or 0 for this machine's own", lanes));
  }
  return {native.isa, lanes, native.has_byte_dots && lanes <= native.lanes, native.has_bfloat16_dots};
}

class Device final : public jute::Device {
 public:
  Device() : jute::Device(kHost) { register_open_device(*this); }

  void* allocate(std::size_t bytes) override { return jute::allocate(bytes); }
  void deallocate(void* block, std::size_t bytes) noexcept override { jute::deallocate(block, bytes); }
  void release_cached_memory() override { jute::release_cached_memory(); }

  void upload(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void copy(void* to, const void* from, std::size_t bytes) const override { copy_bytes(to, from, bytes); }
  void fill(void* block, int byte, std::size_t bytes) const override { fill_bytes(block, byte, bytes); }
  void wait() const override {}

  jit::Target target() const override { return jit::target_for(cpu_isa()); }

  std::vector<jit::Target> runnable_targets() const override {
    std::vector<jit::Target> targets;
    for (const jit::Isa isa : levels_that_run_here()) targets.emplace_back(jit::host_target(isa));
    return targets;
  }

  jit::PlanOptions plan_options() const override {
    return {.target = current_target(), .threads = thread_count(), .fuse = !flags().no_fuse};
  }

  std::unique_ptr<jute::Executable> load(jit::Plan plan, const jit::Target& target) override {
    return std::make_unique<Executable>(std::move(plan), std::get<jit::CpuTarget>(target), *this);
  }
};

}  // namespace

jute::Device& device() {
  static auto& never_destroyed = *new Device;  // A Storage may outlive main.
  return never_destroyed;
}

}  // namespace jute::cpu
