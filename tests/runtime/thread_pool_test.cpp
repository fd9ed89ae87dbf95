#include "runtime/process/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "runtime/process/cpu_limits.h"
#include "tests/catch.h"
#include "tests/sandbox.h"

namespace jute {
namespace {

using namespace std::chrono_literals;
using testing::ScopedVariable;
using testing::write_file;

bool runs_each_task_once(std::int64_t tasks) {
  std::vector<int> runs(tasks);
  parallel_for(tasks, [&](std::int64_t task, int thread) { runs[task] += thread >= 0 && thread < thread_count(); });
  return std::ranges::count(runs, 1) == tasks;
}

/// Each thread's first task waits for all the others to begin, so this ends only if every thread takes part.
std::vector<std::int64_t> first_task_of_each_thread(std::int64_t tasks) {
  std::vector<std::int64_t> first(thread_count(), -1);
  std::atomic<int> arrived = 0;
  parallel_for(tasks, [&](std::int64_t task, int thread) {
    if (first[thread] >= 0) return;
    first[thread] = task;
    ++arrived;
    while (arrived < thread_count()) std::this_thread::yield();
  });
  return first;
}

TEST_CASE("every task runs once, loop after loop", "[threads]") {
  int faults = 0;
  for (int loop = 0; loop < 20'000; ++loop) faults += !runs_each_task_once(loop % 19);
  CHECK(faults == 0);
  CHECK(runs_each_task_once(100'003));
}

TEST_CASE("sleeping workers wake, and each has tasks of its own", "[threads]") {
  for (int round = 0; round < 3; ++round) {
    const std::vector<std::int64_t> first = first_task_of_each_thread(std::int64_t{5} * thread_count());
    for (int thread = 0; thread < thread_count(); ++thread) CHECK(first[thread] / 5 == thread);
    CHECK(first[0] == 0);
    std::this_thread::sleep_for(20ms);
  }
}

TEST_CASE("a stalled thread's tasks are taken by the others", "[threads]") {
  constexpr int kTasks = 64;
  std::atomic<int> finished = 0;
  parallel_for(kTasks, [&](std::int64_t task, int /*thread*/) {
    while (task == 0 && thread_count() > 1 && finished < kTasks - 1) std::this_thread::yield();
    ++finished;
  });
  CHECK(finished == kTasks);
}

TEST_CASE("loops may nest and may run at the same time", "[threads]") {
  std::atomic<int> faults = 0;
  const auto nested = [&] {
    for (int loop = 0; loop < 200; ++loop) {
      parallel_for(4, [&](std::int64_t /*task*/, int /*thread*/) { faults += !runs_each_task_once(9); });
    }
  };
  {
    const std::jthread first(nested), second(nested);
  }
  CHECK(faults == 0);
}

TEST_CASE("a forked child has workers of its own", "[threads]") {
  REQUIRE(runs_each_task_once(100));
  CHECK(testing::holds_in_child([] { return std::ranges::min(first_task_of_each_thread(thread_count())) == 0; }));
  CHECK(runs_each_task_once(100));
}

TEST_CASE("the thread count follows the environment, then the affinity mask", "[threads]") {
  const ScopedVariable no_count("JUTE_NUM_THREADS", nullptr), bad_openmp("OMP_NUM_THREADS", "many");
  CHECK(testing::holds_in_child([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 && wanted_threads() == 1;
  }));
  const ScopedVariable openmp("OMP_NUM_THREADS", "5,2");
  CHECK(wanted_threads() == 5);
  const ScopedVariable count("JUTE_NUM_THREADS", "3");
  CHECK(wanted_threads() == 3);
  const ScopedVariable bad_count("JUTE_NUM_THREADS", GENERATE("0", "-1", "two", "2.5", "99999999999"));
  CHECK_THROWS_WITH(wanted_threads(), ContainsSubstring("JUTE_NUM_THREADS is"));
}

TEST_CASE("the tightest cgroup quota counts, rounded up", "[threads]") {
  const testing::TemporaryFolder root;
  const std::filesystem::path groups = root.path() / "sys/fs/cgroup";
  CHECK_FALSE(cpu_quota(root.path()));

  SECTION("version 2") {
    write_file(root.path() / "proc/self/cgroup", "0::/pod/job\n");
    write_file(groups / "pod/job/cpu.max", "max 100000\n");
    CHECK_FALSE(cpu_quota(root.path()));
    write_file(groups / "cpu.max", "800000 100000\n");
    write_file(groups / "pod/cpu.max", "250000 100000\n");
    CHECK(cpu_quota(root.path()) == 3);
  }
  SECTION("version 1, in a container that sees only its own group") {
    write_file(root.path() / "proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n");
    write_file(groups / "cpu/cpu.cfs_period_us", "100000\n");
    write_file(groups / "cpu/cpu.cfs_quota_us", "-1\n");
    CHECK_FALSE(cpu_quota(root.path()));
    write_file(groups / "cpu/cpu.cfs_quota_us", "50000\n");
    CHECK(cpu_quota(root.path()) == 1);
  }
}

}  // namespace
}  // namespace jute
