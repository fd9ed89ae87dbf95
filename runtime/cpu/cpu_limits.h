/// How much of the machine this process is meant to use.
#pragma once

#include <filesystem>
#include <optional>

namespace jute {

/// JUTE_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that the affinity mask and the quota allow.
/// Throws ValueError for a JUTE_NUM_THREADS that is no count.
int wanted_threads();

/// The tightest CPU quota of this process's cgroup and its ancestors (version 1 or 2), rounded up to whole CPUs.
/// /proc and /sys are looked for under `root`.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace jute
