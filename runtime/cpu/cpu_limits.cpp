#include "runtime/cpu/cpu_limits.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include "jit/ir/error.h"

namespace jute {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxThreads = 4096;

constinit int ranks_on_mask = 1, ranks_under_quota = 1;

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::optional<int> parse_thread_count(std::string_view text) {
  int count = 0;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  if (end != text.end() || count < 1 || count > kMaxThreads) return std::nullopt;
  return count;
}

int cpus_in_affinity_mask() {
  std::array<cpu_set_t, 8> mask{};  // One cpu_set_t holds only 1024 CPUs.
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  return std::min(CPU_COUNT_S(sizeof mask, mask.data()), kMaxThreads);
}

std::optional<int> quota_of(const fs::path& group) {
  // No limit is "max" in version 2, which reads as 0, and -1 in version 1.
  std::int64_t quota = 0, period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>((quota + period - 1) / period, kMaxThreads));
}

}  // namespace

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const fs::path mount = root / (is_version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // The walk ends at the mount itself, which is where a container sees its own group.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const std::optional<int> quota = quota_of(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

void share_cpus(int on_these_cpus, int on_this_machine) {
  ranks_on_mask = on_these_cpus;
  ranks_under_quota = on_this_machine;
}

int wanted_threads() {
  if (const std::string_view ours = environment("JUTE_NUM_THREADS"); !ours.empty()) {
    if (const std::optional<int> count = parse_thread_count(ours)) return *count;
    throw ValueError(
        fmt::format("JUTE_NUM_THREADS is \"{}\"; expected a whole number from 1 to {}", ours, kMaxThreads));
  }
  // OpenMP's variable lists a count for each level of nesting. It is set for other libraries, so a bad one is no error.
  const std::string_view levels = environment("OMP_NUM_THREADS");
  if (const std::optional<int> count = parse_thread_count(levels.substr(0, levels.find(',')))) return *count;
  return std::max(
      1, std::min(cpus_in_affinity_mask() / ranks_on_mask, cpu_quota().value_or(kMaxThreads) / ranks_under_quota));
}

}  // namespace jute
