/// Times each Step and opaque node for the profiler. While it is off, it costs the test of one flag.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace jute {

class Device;

namespace step_timer {

/// The runtime calls the functions below only while this is set.
inline constinit std::atomic<bool> is_on = false;

struct Interval {
  /// On the steady clock.
  std::int64_t start_ns, duration_ns;
  /// `stats().live_bytes` at the end.
  std::int64_t live_bytes;
};

std::int64_t now_ns();

/// These two bracket work on this thread, and wait for `device` to be idle. An end also starts the next interval.
void start_work(const Device& device);
void end_work(const Device& device);

/// Removes and returns the intervals that this thread has ended, oldest first.
std::vector<Interval> take_intervals();

}  // namespace step_timer
}  // namespace jute
