#include "runtime/device/compile_progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <system_error>

namespace jute {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kPatience{2};
constexpr std::chrono::milliseconds kRedrawPeriod{100};

/// The earlier batches of the current wait.
struct Wait {
  /// The time that they took, less the pauses after them. So a compile now and then never adds up to a long wait.
  Clock::duration length{};
  std::size_t kernels = 0;
  Clock::time_point end{};
};

Wait& current_wait() {
  static Wait wait;
  return wait;
}

void replace_line(const std::string& text) { std::fprintf(stderr, "\r%s\x1b[K", text.c_str()); }

}  // namespace

CompileProgress::CompileProgress(std::size_t kernels) : kernels_(kernels) {
  Wait& earlier = current_wait();
  // The cap lets one pause of a few seconds end a wait, however long that was.
  earlier.length = std::min<Clock::duration>(earlier.length, 2 * kPatience) - (start_ - earlier.end);
  if (earlier.length <= Clock::duration::zero()) earlier = {};
  if (isatty(STDERR_FILENO) == 0) return;
  try {
    display_ = std::jthread([this](const std::stop_token& stop) { show_until(stop); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the kernels matter more than the line.
  }
}

CompileProgress::~CompileProgress() {
  display_ = {};  // Joins the thread, which reads the Wait.
  Wait& earlier = current_wait();
  const Clock::time_point now = Clock::now();
  earlier = {.length = earlier.length + (now - start_), .kernels = earlier.kernels + kernels_, .end = now};
}

void CompileProgress::show_until(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  const auto is_stopped_within = [&](Clock::duration time) {
    return alarm.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };

  const Wait& earlier = current_wait();
  if (is_stopped_within(kPatience - earlier.length)) return;
  do {
    replace_line(
        fmt::format("jute: compiled {} of {} kernels", earlier.kernels + finished_.load(), earlier.kernels + kernels_));
  } while (!is_stopped_within(kRedrawPeriod));
  replace_line("");
}

}  // namespace jute
