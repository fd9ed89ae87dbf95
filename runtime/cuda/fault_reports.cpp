#include "runtime/cuda/fault_reports.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "runtime/cuda/staging.h"
#include "runtime/device/argument_table.h"

namespace jute::cuda {
namespace {

constexpr std::size_t kSlotsPinnedAtOnce = 4096;

std::size_t capacity_for(std::size_t count) { return std::bit_ceil(std::max<std::size_t>(count, 16)); }

std::vector<FaultReports::Buffer>& spare_buffers(const Device& device, std::size_t count) {
  static auto& spares = *new std::map<std::pair<int, std::size_t>, std::vector<FaultReports::Buffer>>;
  return spares[{device.ordinal(), capacity_for(count)}];
}

}  // namespace

FaultReports::FaultReports(const Device& device, std::vector<ValueId> checked_indices)
    : device_(device), checked_indices_(std::move(checked_indices)) {
  const std::size_t count = checked_indices_.size();
  const DeviceScope scope(device);
  std::vector<Buffer>& spares = spare_buffers(device, count);
  if (spares.empty()) {
    const std::size_t total = std::max(capacity_for(count), kSlotsPinnedAtOnce);
    auto* slots = static_cast<abi::Fault*>(allocate_pinned(total * sizeof(abi::Fault)));
    for (std::size_t first = 0; first < total; first += capacity_for(count)) spares.push_back({slots + first});
  }
  if (spares.back().arrival == nullptr) driver().create_event(&spares.back().arrival, kUntimedEvent);
  buffer_ = spares.back();
  spares.pop_back();
  std::ranges::fill(slots(), abi::Fault{});
}

FaultReports::~FaultReports() { spare_buffers(device_, checked_indices_.size()).push_back(buffer_); }

void FaultReports::close() const {
  const DeviceScope scope(device_);
  driver().record_event(buffer_.arrival, device_.stream());
}

bool FaultReports::have_arrived() const {
  if (lost_to_fork()) return false;
  const DeviceScope scope(device_);
  const int result = driver().query_event.attempt(buffer_.arrival);
  if (result != kSuccess && result != kNotReady) fail(driver().query_event.symbol, result);
  return result == kSuccess;
}

std::vector<IndexFault> FaultReports::faults() const { return faults_in(slots(), checked_indices_); }

}  // namespace jute::cuda
