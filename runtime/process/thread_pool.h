/// The one pool of threads, which runs kernels and compiles them.
#pragma once

#include <cstdint>
#include <functional>

namespace jute {

/// How many threads share a loop, the caller included: JUTE_NUM_THREADS, else OMP_NUM_THREADS, else as many as the
/// affinity mask and the cgroup's quota allow. That is fixed at first use, but an OpenMpTeam overrides it.
int thread_count();

/// While it lives, the calling thread's loops run on the threads of another library's OpenMP runtime, and the pool
/// sleeps. Idle threads spin, so two sets of them that take turns would keep each other off the cores.
class OpenMpTeam {
 public:
  /// `GOMP_parallel`, which the runtimes of GCC, LLVM and Intel all export.
  using Parallel = void (*)(void (*body)(void*), void* data, unsigned threads, unsigned flags);

  OpenMpTeam(Parallel parallel, int threads);
  ~OpenMpTeam();
  OpenMpTeam(const OpenMpTeam&) = delete;
  OpenMpTeam& operator=(const OpenMpTeam&) = delete;

  const Parallel parallel;
  const int threads;

 private:
  const OpenMpTeam* outer_;
};

/// Calls `work`, which runs many loops. With an OpenMpTeam they share one parallel region, so none waits at a barrier.
void with_threads_ready(const std::function<void()>& work);

/// Lives while its thread runs large kernels. The pool's workers take only the cores that such threads leave, and if
/// those threads have all the cores, one more waits here for its turn.
class CoreInUse {
 public:
  CoreInUse();
  ~CoreInUse();
  CoreInUse(const CoreInUse&) = delete;
  CoreInUse& operator=(const CoreInUse&) = delete;
};

namespace detail {
using TaskFunction = void (*)(const void* body, std::int64_t task, int thread);
void run_tasks(std::int64_t tasks, TaskFunction function, const void* body);
}  // namespace detail

/// Calls `body(task, thread)` once for each task in [0, tasks), and returns when all have finished. `body` must not
/// throw. `thread` is below thread_count(), and is 0 for the caller.
///
/// Each thread starts on its own contiguous share, in order, so successive loops find their data in the same core's
/// cache. Then it steals tasks from others, so a worker that is late or asleep delays nothing. Loops that run at once
/// share the workers.
template <class Body>
void parallel_for(std::int64_t tasks, const Body& body) {
  if (tasks == 1) {
    body(std::int64_t{0}, 0);
    return;
  }
  const detail::TaskFunction call = [](const void* erased, std::int64_t task, int thread) {
    (*static_cast<const Body*>(erased))(task, thread);
  };
  detail::run_tasks(tasks, call, &body);
}

}  // namespace jute
