/// How much of the machine this process is meant to use.
#pragma once

#include <sched.h>

#include <array>
#include <filesystem>
#include <optional>

namespace jute {

/// One cpu_set_t holds only 1024 CPUs.
using CpuMask = std::array<cpu_set_t, 8>;

/// The calling thread's affinity mask. But an OpenMP runtime under OMP_PROC_BIND ties the main thread to one of its
/// places, which says nothing of the rest of the process. Then this is all of those places.
CpuMask usable_cpus();

/// JUTE_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that the affinity mask and the quota allow.
/// Throws ValueError for a JUTE_NUM_THREADS that is no count.
int wanted_threads();

/// Says how many ranks of a job, this one included, may run on the CPUs of its affinity mask, and how many are under
/// its quota. `wanted_threads` then takes only a share.
void share_cpus(int on_these_cpus, int on_this_machine);

/// The tightest CPU quota of this process's cgroup and its ancestors (version 1 or 2), rounded up to whole CPUs.
/// /proc and /sys are looked for under `root`.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace jute
