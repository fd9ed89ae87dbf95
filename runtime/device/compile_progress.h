/// Tells a user at a terminal why nothing seems to happen.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <stop_token>
#include <thread>

namespace jute {

/// Lives while a batch of kernels compiles. If stderr is a terminal and the wait has grown long, it shows one line
/// there, and erases it at the end. Batches that follow each other closely count as one wait. Use it under the
/// CompilerLock.
class CompileProgress {
 public:
  explicit CompileProgress(std::size_t kernels);
  ~CompileProgress();
  CompileProgress(const CompileProgress&) = delete;
  CompileProgress& operator=(const CompileProgress&) = delete;

  /// Any thread may call this.
  void finish_one() { ++finished_; }

 private:
  void show_until(const std::stop_token& stop) const;

  const std::size_t kernels_;
  std::atomic<std::size_t> finished_ = 0;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  /// The line has its own thread, because all others may be busy with one slow kernel each.
  std::jthread display_;
};

}  // namespace jute
