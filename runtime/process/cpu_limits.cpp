#include "runtime/process/cpu_limits.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "jit/ir/error.h"
#include "jit/ir/sizes.h"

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

/// The files of the loaded libraries that may be OpenMP runtimes. Wheels bring their own, under names of their own.
std::vector<std::string> loaded_openmp_runtimes() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    const std::string name = fs::path(library->dlpi_name).filename();
    if (name.starts_with("libgomp") || name.starts_with("libiomp") || name.starts_with("libomp")) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
    }
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

/// The CPUs of each place that the runtime at `path` binds threads to.
std::vector<CpuMask> openmp_places(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return {};
  const auto count = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  std::vector<CpuMask> places(count != nullptr && size != nullptr && list != nullptr ? count() : 0);
  for (int place = 0; place < std::ssize(places); ++place) {
    std::vector<int> cpus(size(place));
    list(place, cpus.data());
    for (const int cpu : cpus) CPU_SET_S(cpu, sizeof(CpuMask), places[place].data());
  }
  dlclose(library);
  return places;
}

int usable_cpu_count() {
  const CpuMask mask = usable_cpus();
  return std::min(CPU_COUNT_S(sizeof mask, mask.data()), kMaxThreads);
}

std::optional<int> quota_of(const fs::path& group) {
  // No limit is "max" in version 2, which reads as 0, and -1 in version 1.
  std::int64_t quota = 0, period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(ceil_div(quota, period), kMaxThreads));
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

CpuMask usable_cpus() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  constexpr const char* kBinding[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  if (std::ranges::all_of(kBinding, [](const char* variable) { return environment(variable).empty(); })) return mask;
  for (const std::string& runtime : loaded_openmp_runtimes()) {
    const std::vector<CpuMask> places = openmp_places(runtime);
    const auto is_own = [&](const CpuMask& place) { return CPU_EQUAL_S(sizeof mask, place.data(), mask.data()); };
    if (std::ranges::none_of(places, is_own)) continue;
    for (const CpuMask& place : places) CPU_OR_S(sizeof mask, mask.data(), mask.data(), place.data());
  }
  return mask;
}

void share_cpus(int on_these_cpus, int on_this_machine) {
  ranks_on_mask = on_these_cpus;
  ranks_under_quota = on_this_machine;
}

int allowed_cpus() {
  return std::max(1,
                  std::min(usable_cpu_count() / ranks_on_mask, cpu_quota().value_or(kMaxThreads) / ranks_under_quota));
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
  return allowed_cpus();
}

}  // namespace jute
