/// How much of the machine this process is meant to use.
#pragma once

#include <sched.h>

#include <array>
#include <filesystem>
#include <optional>

namespace jute {

/// One cpu_set_t holds only 1024 CPUs.
using CpuMask = std::array<cpu_set_t, 8>;

/// Returns the calling thread's affinity mask. An OpenMP runtime under OMP_PROC_BIND narrows the main thread's mask to
/// one of its OpenMP places, so in that case this returns the CPUs of all its places.
CpuMask usable_cpus();

/// Returns how many CPUs the affinity mask and the quota allow.
int allowed_cpus();

/// Returns JUTE_NUM_THREADS, else OMP_NUM_THREADS, else `allowed_cpus`.
/// Throws ValueError for a JUTE_NUM_THREADS that is not a positive integer.
int wanted_threads();

/// Says how many ranks of a job, this one included, may run on the CPUs of its affinity mask, and how many are under
/// its quota. `allowed_cpus` then gives only a share.
void share_cpus(int on_these_cpus, int on_this_machine);

/// The tightest CPU quota of this process's cgroup and its ancestors (version 1 or 2), rounded up to whole CPUs.
/// /proc and /sys are looked for under `root`.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace jute
