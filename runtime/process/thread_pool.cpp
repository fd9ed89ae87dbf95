// The caller waits for tasks, never for threads. A worker looks at a loop only after it has claimed one of its tasks,
// and the loop cannot end before that task does. So a worker may wake at any time, even several loops late.
#include "runtime/process/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <climits>
#include <csignal>
#include <exception>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "jit/ir/sizes.h"
#include "runtime/process/cpu_limits.h"

namespace jute {
namespace {

using detail::TaskFunction;
using Clock = std::chrono::steady_clock;

/// Two cache lines, since neighbouring ones are fetched together.
constexpr std::size_t kApart = 128;

/// Long enough to span the recording of a typical step, so that a training loop never pays for a wake-up.
constexpr std::chrono::microseconds kSpinTime{2000};
constexpr std::chrono::milliseconds kCrowdMemory{20};

int pool_size() {
  static const int count = wanted_threads();
  return count;
}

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

/// Counts the threads that run kernels at once.
class Crowd {
 public:
  void enter() {
    int count = running_;
    while (count >= cores() || !running_.compare_exchange_weak(count, count + 1)) {
      if (count >= cores()) running_.wait(count);
      count = running_;
    }
    if (count == 0) return;
    size_ = count + 1;
    last_seen_ = Clock::now();
  }

  void leave() {
    --running_;
    running_.notify_all();
  }

  /// How many workers have a core to run on. A thread that serves requests needs its core between its syncs too, so a
  /// crowd counts until it has been gone for a while.
  int room_for_workers() {
    if (size_ > 1 && running_ <= 1 && Clock::now() - last_seen_.load() > kCrowdMemory) size_ = 1;
    return std::min(pool_size() - 1, cores() - size_);
  }

  void forget() {
    running_ = 0;
    size_ = 1;
  }

 private:
  static int cores() {
    static const int count = std::max(pool_size(), allowed_cpus());
    return count;
  }

  std::atomic<int> running_ = 0;
  alignas(kApart) std::atomic<int> size_ = 1;
  std::atomic<Clock::time_point> last_seen_;
};

constinit Crowd crowd;  // NOLINT(bugprone-throwing-static-initialization): constinit runs no code.

/// One caller's tasks.
class Loop {
 public:
  Loop() : Loop(pool_size()) {}
  explicit Loop(int threads) : shares_(threads) {}

  void open(std::uint32_t tasks, std::uint64_t threads, TaskFunction function, const void* body) {
    function_ = function;
    body_ = body;
    unfinished_.store(tasks, std::memory_order_relaxed);
    // Rounding up gives the first task to the caller, the one thread that is surely awake.
    const auto start_of = [&](std::uint64_t thread) { return ceil_div(thread * tasks, threads); };
    for (std::uint64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].assign(start_of(thread), start_of(thread + 1));
    }
  }

  /// Returns when no task is left to claim, or when a worker of the pool must give its core up.
  void work(int thread, bool is_of_pool = false) {
    for (std::size_t step = 0; step < shares_.size(); ++step) {
      Share& share = shares_[(thread + step) % shares_.size()];
      std::uint32_t finished = 0;
      for (; !is_of_pool || thread <= crowd.room_for_workers(); ++finished) {
        const std::optional<std::uint32_t> task = share.claim(step == 0);
        if (!task) break;
        function_(body_, *task, thread);
      }
      if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
    }
  }

  /// The caller's part: returns when every task has ended.
  void finish() {
    work(0);
    while (!spin_briefly([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
  }

 private:
  std::vector<Share> shares_;
  alignas(kApart) TaskFunction function_ = nullptr;
  const void* body_ = nullptr;
  alignas(kApart) std::atomic<std::uint32_t> unfinished_ = 0;
};

/// Never destroyed: its threads end with the process.
class Pool {
 public:
  void start_workers() {
    // Workers inherit a mask that leaves signals to the program's own threads, except those of their own faults.
    sigset_t blocked, original;
    sigfillset(&blocked);
    for (const int kept : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, kept);
    pthread_sigmask(SIG_BLOCK, &blocked, &original);
    try {
      for (int thread = 1; thread < pool_size(); ++thread) std::thread([this, thread] { serve(thread); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a missing worker's share is stolen.
    }
    pthread_sigmask(SIG_SETMASK, &original, nullptr);
  }

  /// Returns false, with nothing run, if every Loop is taken.
  bool run(std::uint32_t tasks, int threads, TaskFunction function, const void* body) {
    int number = 0;
    while (number < kMostLoops && (taken_.fetch_or(1U << number) >> number & 1) != 0) ++number;
    if (number == kMostLoops) return false;
    Loop& loop = loops_[number];
    loop.open(tasks, threads, function, body);
    ++loops_begun_;
    if (sleepers_ > 0) syscall(SYS_futex, &loops_begun_, FUTEX_WAKE_PRIVATE, INT_MAX);

    loop.finish();
    taken_ &= ~(1U << number);
    return true;
  }

 private:
  static constexpr int kMostLoops = 16;

  [[noreturn]] void serve(int thread) {
    pthread_setname_np(pthread_self(), "jute worker");
    sched_setaffinity(0, sizeof cpus_, cpus_.data());
    while (true) {
      const std::uint32_t seen = loops_begun_;
      const std::uint32_t taken = taken_;
      // Workers start at different Loops, which spreads them over the callers.
      const int span = std::bit_width(taken);
      for (int step = 0; step < span; ++step) {
        const int number = (thread + step) % span;
        if ((taken >> number & 1) != 0) loops_[number].work(thread, true);
      }
      if (thread <= crowd.room_for_workers()) {
        wait_for_loop_after(seen);
      } else {
        std::this_thread::sleep_for(kCrowdMemory / 4);
      }
    }
  }

  void wait_for_loop_after(std::uint32_t seen) {
    const auto deadline = Clock::now() + kSpinTime;
    while (!spin_briefly([&] { return loops_begun_.load(std::memory_order_relaxed) != seen; })) {
      if (Clock::now() < deadline) continue;
      ++sleepers_;
      syscall(SYS_futex, &loops_begun_, FUTEX_WAIT_PRIVATE, seen, nullptr);
      --sleepers_;
    }
  }

  std::array<Loop, kMostLoops> loops_;
  const CpuMask cpus_ = usable_cpus();
  alignas(kApart) std::atomic<std::uint32_t> loops_begun_ = 0;
  /// A bit for each Loop that has a caller.
  std::atomic<std::uint32_t> taken_ = 0;
  std::atomic<int> sleepers_ = 0;
};

constinit std::atomic<Pool*> started_pool = nullptr;

Pool& pool() {
  Pool* current = started_pool;
  if (current != nullptr) return *current;
  auto made = std::make_unique<Pool>();
  if (!started_pool.compare_exchange_strong(current, made.get())) return *current;
  made->start_workers();
  return *made.release();
}

/// A forked child has none of the other threads, so it starts a pool of its own.
[[gnu::constructor]] void forget_pool_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    started_pool = nullptr;
    crowd.forget();
  });
}

/// A parallel region of OpenMP. The thread that opens it does some work, and the others serve that work's loops.
class Region {
 public:
  explicit Region(const OpenMpTeam& team) : team_(team), loop_(team.threads) {}

  void open_for(const std::function<void()>& work) {
    work_ = &work;
    team_.parallel([](void* region) { static_cast<Region*>(region)->join(); }, this, team_.threads, 0);
    if (failure_) std::rethrow_exception(failure_);
  }

  /// Returns false, with nothing run, if it is called from a task.
  bool run(std::uint32_t tasks, TaskFunction function, const void* body) {
    if (std::exchange(is_running_, true)) return false;
    loop_.open(tasks, team_.threads, function, body);
    ++signals_;
    loop_.finish();
    is_running_ = false;
    return true;
  }

  /// The Region that this thread has opened.
  static constinit thread_local Region* current;

 private:
  void join() {
    if (std::this_thread::get_id() != opener_) return serve(++workers_);
    current = this;
    try {
      (*work_)();
    } catch (...) {
      failure_ = std::current_exception();  // An exception must not leave a region.
    }
    current = nullptr;
    has_ended_ = true;
    ++signals_;
  }

  void serve(int thread) {
    for (std::uint32_t seen = signals_; !has_ended_; seen = signals_) {
      loop_.work(thread);
      while (!spin_briefly([&] { return signals_.load(std::memory_order_relaxed) != seen; })) {
      }
    }
  }

  const OpenMpTeam& team_;
  const std::thread::id opener_ = std::this_thread::get_id();
  const std::function<void()>* work_ = nullptr;
  std::exception_ptr failure_;
  bool is_running_ = false;
  Loop loop_;
  /// Counts the loops, and the end.
  alignas(kApart) std::atomic<std::uint32_t> signals_ = 0;
  std::atomic<bool> has_ended_ = false;
  std::atomic<int> workers_ = 0;
};

constinit thread_local Region* Region::current = nullptr;
constinit thread_local const OpenMpTeam* current_team = nullptr;

/// Returns false, with nothing run, if no other thread can help.
bool share_out(std::uint32_t tasks, TaskFunction function, const void* body) {
  if (current_team == nullptr) {
    const int workers = crowd.room_for_workers();
    return workers > 0 && pool().run(tasks, workers + 1, function, body);
  }
  bool has_run = false;
  const auto run = [&] { has_run = Region::current != nullptr && Region::current->run(tasks, function, body); };
  with_threads_ready(std::ref(run));
  return has_run;
}

}  // namespace

OpenMpTeam::OpenMpTeam(Parallel parallel, int threads)
    : parallel(parallel), threads(threads), outer_(std::exchange(current_team, this)) {}

OpenMpTeam::~OpenMpTeam() { current_team = outer_; }

void with_threads_ready(const std::function<void()>& work) {
  if (current_team == nullptr || current_team->threads == 1 || Region::current != nullptr) return work();
  Region(*current_team).open_for(work);
}

CoreInUse::CoreInUse() { crowd.enter(); }

CoreInUse::~CoreInUse() { crowd.leave(); }

int thread_count() { return current_team != nullptr ? current_team->threads : pool_size(); }

void detail::run_tasks(std::int64_t tasks, TaskFunction function, const void* body) {
  if (tasks > 1 && tasks <= UINT32_MAX && share_out(static_cast<std::uint32_t>(tasks), function, body)) return;
  for (std::int64_t task = 0; task < tasks; ++task) function(body, task, 0);
}

}  // namespace jute
