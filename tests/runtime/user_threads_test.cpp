// Several of the user's threads in the runtime at once. `tools/sanitize thread` gets the most out of these.
#include <atomic>
#include <thread>
#include <vector>

#include "ops/jute.h"
#include "runtime/process/cpu_limits.h"
#include "runtime/process/thread_pool.h"
#include "tests/catch.h"

namespace jute {
namespace {

constexpr int kThreads = 4;

/// Catch2's macros are not thread-safe, so each thread only says whether all went well.
template <class Work>
int threads_that_succeed(Work work) {
  std::atomic<int> count = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back([&, thread] { count += work(thread); });
  }
  return count;
}

TEST_CASE("threads train on shared data, each with a graph of its own", "[user_threads]") {
  const Var x = array<float>({0, 1, 1, 1, 2, 1}, Shape{3, 2}), y = array<float>({1, 3, 5});
  const int successes = threads_that_succeed([&](int thread) {
    const Var wanted = y * (thread + 1);
    Var weight = zeros({2});
    for (int step = 0; step < 200; ++step) {
      weight = (weight - 0.2 * grad(mse_loss(matmul(x, weight), wanted), weight)).detached();
      if (step % (thread + 3) == 0) sync(weight);
      if (thread == 0 && step % 50 == 0) release_caches();
    }
    return std::abs(to_vector<float>(weight)[0] - (2.0F * (thread + 1))) < 0.01F;
  });
  CHECK(successes == kThreads);
}

TEST_CASE("threads run kernels that are large enough for the pool, while another uses it", "[user_threads]") {
  constexpr int kSide = 512;
  const Var pending = array(std::vector<float>(kSide * kSide, 1), Shape{kSide, kSide}) * 2;
  const int successes = threads_that_succeed([&](int thread) {
    bool is_right = true;
    for (int round = 0; round < 10; ++round) {
      const Var sums = sum(matmul(pending, pending) + thread, {1});
      std::atomic<int> tasks = 0;
      parallel_for(8, [&](std::int64_t /*task*/, int /*thread*/) { ++tasks; });
      is_right &= tasks == 8 && to_vector<float>(sums) == std::vector<float>(kSide, kSide * (4 * kSide + thread));
    }
    return is_right;
  });
  CHECK(successes == kThreads);
}

TEST_CASE("threads share pending values whose inputs are overwritten, and packed weights", "[user_threads]") {
  const NoGrad no_history;
  const Var weight = array(std::vector<float>(8 * 8 * 9, 1), Shape{8, 8, 3, 3});
  for (int round = 0; round < 20; ++round) {
    const Var shared = cumsum(array(std::vector<float>(8 * 32 * 32, 1), Shape{1, 8, 32, 32}) + round, 0);
    const int successes = threads_that_succeed([&](int thread) {
      const NoGrad none;
      const Var sums = conv(shared * (thread + 1), weight);
      return to_vector<float>(sums)[0] == static_cast<float>(72 * (round + 1) * (thread + 1));
    });
    CHECK(successes == kThreads);
  }
}

TEST_CASE("no more threads run kernels at once than there are cores", "[user_threads]") {
  const int cores = std::max(thread_count(), allowed_cpus());
  std::atomic<int> running = 0;
  std::atomic<bool> was_crowded = false;
  {
    std::vector<std::jthread> threads(cores + 2);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 50; ++round) {
          const CoreInUse core;
          if (++running > cores) was_crowded = true;
          std::this_thread::yield();
          --running;
        }
      });
    }
  }
  CHECK_FALSE(was_crowded);
}

TEST_CASE("a Var may be made, read and dropped on three threads", "[user_threads]") {
  const std::int64_t nodes = stats().live_nodes, bytes = stats().live_bytes;
  std::vector<Var> vars(kThreads);
  threads_that_succeed([&](int thread) { return (vars[thread] = array<float>({1, 2}) + thread).defined(); });
  const int successes = threads_that_succeed([&](int thread) {
    const int other = (thread + 1) % kThreads;
    return to_vector<float>(vars[other] * vars[0])[1] == 2.0F * (2 + other);
  });
  CHECK(successes == kThreads);
  threads_that_succeed([&](int thread) { return !(vars[thread] = Var()).defined(); });
  CHECK(stats().live_nodes == nodes);
  CHECK(stats().live_bytes == bytes);
}

}  // namespace
}  // namespace jute
