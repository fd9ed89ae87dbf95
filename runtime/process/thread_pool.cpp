// The caller waits for tasks, never for threads. A worker looks at a loop only after it has claimed one of its tasks,
// and the loop cannot end before that task does. So a worker may wake at any time, even several loops late.
#include "runtime/process/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "jit/ir/sizes.h"
#include "runtime/process/cpu_limits.h"

namespace jute {
namespace {

using detail::TaskFunction;

/// Two cache lines, since neighbouring ones are fetched together.
constexpr std::size_t kApart = 128;

/// Long enough to span the recording of a typical step, so that a training loop never pays for a wake-up.
constexpr std::chrono::microseconds kSpinTime{2000};

/// Polls `ready` for a few microseconds. If that was in vain, offers the CPU to whoever else wants it.
template <class Ready>
bool spin_briefly(Ready ready) {
  for (int turn = 0; turn < 256; ++turn) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  sched_yield();
  return false;
}

/// One thread's unclaimed tasks. It takes them from the front, and thieves from the back.
class alignas(kApart) Share {
 public:
  void assign(std::uint32_t begin, std::uint32_t end) { range_.store({begin, end}, std::memory_order_release); }

  std::optional<std::uint32_t> claim(bool as_owner) {
    Range seen = range_.load(std::memory_order_relaxed);
    while (seen.begin < seen.end) {
      const Range rest = as_owner ? Range{seen.begin + 1, seen.end} : Range{seen.begin, seen.end - 1};
      if (range_.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
        return as_owner ? seen.begin : rest.end;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    std::uint32_t begin, end;
  };
  std::atomic<Range> range_{Range{0, 0}};
};

/// Never destroyed: its threads end with the process.
class Pool {
 public:
  explicit Pool(int threads) : shares_(threads) {
    // Workers inherit a mask that leaves signals to the program's own threads, except those of their own faults.
    sigset_t blocked, original;
    sigfillset(&blocked);
    for (const int kept : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, kept);
    pthread_sigmask(SIG_BLOCK, &blocked, &original);
    try {
      for (int thread = 1; thread < threads; ++thread) std::thread([this, thread] { serve(thread); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a missing worker's share is stolen.
    }
    pthread_sigmask(SIG_SETMASK, &original, nullptr);
  }

  void run(std::uint32_t tasks, TaskFunction function, const void* body) {
    function_ = function;
    body_ = body;
    unfinished_.store(tasks, std::memory_order_relaxed);
    // Rounding up gives the first task to the caller, the one thread that is surely awake.
    const std::uint64_t threads = shares_.size();
    const auto start_of = [&](std::uint64_t thread) { return ceil_div(thread * tasks, threads); };
    for (std::uint64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].assign(start_of(thread), start_of(thread + 1));
    }
    ++loops_begun_;
    if (sleepers_ > 0) syscall(SYS_futex, &loops_begun_, FUTEX_WAKE_PRIVATE, INT_MAX);

    work(0);
    while (!spin_briefly([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
  }

 private:
  void work(int thread) {
    for (std::size_t step = 0; step < shares_.size(); ++step) {
      Share& share = shares_[(thread + step) % shares_.size()];
      std::uint32_t finished = 0;
      for (; const std::optional<std::uint32_t> task = share.claim(step == 0); ++finished) {
        function_(body_, *task, thread);
      }
      if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
    }
  }

  [[noreturn]] void serve(int thread) {
    pthread_setname_np(pthread_self(), "jute worker");
    sched_setaffinity(0, sizeof cpus_, cpus_.data());
    while (true) {
      const std::uint32_t seen = loops_begun_;
      work(thread);
      wait_for_loop_after(seen);
    }
  }

  void wait_for_loop_after(std::uint32_t seen) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!spin_briefly([&] { return loops_begun_.load(std::memory_order_relaxed) != seen; })) {
      if (std::chrono::steady_clock::now() < deadline) continue;
      ++sleepers_;
      syscall(SYS_futex, &loops_begun_, FUTEX_WAIT_PRIVATE, seen, nullptr);
      --sleepers_;
    }
  }

  std::vector<Share> shares_;
  const CpuMask cpus_ = usable_cpus();
  alignas(kApart) std::atomic<std::uint32_t> loops_begun_ = 0;
  std::atomic<int> sleepers_ = 0;
  alignas(kApart) TaskFunction function_ = nullptr;
  const void* body_ = nullptr;
  alignas(kApart) std::atomic<std::uint32_t> unfinished_ = 0;
};

/// Whoever sets `pool_is_taken` owns `pool`.
constinit std::atomic<bool> pool_is_taken = false;
constinit Pool* pool = nullptr;

/// A forked child has none of the workers, so it starts a pool of its own.
[[gnu::constructor]] void forget_pool_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    pool = nullptr;
    pool_is_taken = false;
  });
}

}  // namespace

int thread_count() {
  static const int count = wanted_threads();
  return count;
}

void detail::run_tasks(std::int64_t tasks, TaskFunction function, const void* body) {
  const bool can_share = tasks > 1 && tasks <= UINT32_MAX && thread_count() > 1;
  if (!can_share || pool_is_taken.exchange(true, std::memory_order_acquire)) {
    for (std::int64_t task = 0; task < tasks; ++task) function(body, task, 0);
    return;
  }
  if (pool == nullptr) pool = new Pool(thread_count());
  pool->run(static_cast<std::uint32_t>(tasks), function, body);
  pool_is_taken.store(false, std::memory_order_release);
}

}  // namespace jute
