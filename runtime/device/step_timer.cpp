#include "runtime/device/step_timer.h"

#include <chrono>
#include <utility>

#include "runtime/device/device.h"
#include "runtime/process/stats.h"

namespace jute::step_timer {
namespace {

thread_local std::vector<Interval> intervals;
constinit thread_local std::int64_t work_start_ns = 0;

}  // namespace

std::int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void start_work(const Device& device) {
  device.wait();
  work_start_ns = now_ns();
}

void end_work(const Device& device) {
  const std::int64_t start_ns = work_start_ns;
  start_work(device);
  intervals.push_back({start_ns, work_start_ns - start_ns, stats().live_bytes});
}

std::vector<Interval> take_intervals() { return std::exchange(intervals, {}); }

}  // namespace jute::step_timer
