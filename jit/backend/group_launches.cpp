#include "jit/backend/group_launches.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace jute::jit {
namespace {

/// A kernel joins a launch at most this far back. Farther back, its results would take memory too early.
constexpr int kLaunchesLookedBack = 4;

bool can_share_a_launch(const Step& step) { return !step.in_sequence && !step.copy && step.workspace_bytes == 0; }

/// Returns the first of `launches`, from `earliest` on, that `step` can join, or else their count.
int launch_to_join(const std::vector<Step>& launches, int earliest, const Step& step) {
  const int end = static_cast<int>(launches.size());
  if (!can_share_a_launch(step)) return end;
  for (int launch = std::max(earliest, end - kLaunchesLookedBack); launch < end; ++launch) {
    if (can_share_a_launch(launches[launch]) && launches[launch].calls[0].source == step.calls[0].source) return launch;
  }
  return end;
}

}  // namespace

Launches group_launches(const Program& program, const Fusion& fusion, std::span<const Repeat> repeats,
                        std::vector<Step> steps, const Backend& backend, const Policy& policy) {
  Launches launches;
  std::vector<int> launch_of_value(program.size(), -1);
  std::vector<int> launch_of_kernel;
  for (std::size_t number = 0; number < steps.size(); ++number) {
    const FusedKernel& kernel = fusion.kernels[number];
    Step& step = steps[number];

    int earliest = 0;
    for (const ValueId id : kernel.reads) earliest = std::max(earliest, launch_of_value[id] + 1);
    const int end = static_cast<int>(launches.steps.size());
    const int launch = policy.fuse ? launch_to_join(launches.steps, earliest, step) : end;
    if (launch == end) {
      launches.traffic.push_back({{}, {}, {}, step.workspace_bytes});
      if (repeats[number].repetition == Repetition::later) {
        launches.traffic.back().workspace_from = launch_of_kernel[repeats[number].first_kernel];
      }
      launches.kernels.emplace_back();
      launches.steps.push_back(std::move(step));
    } else {
      launches.steps[launch].calls.push_back(std::move(step.calls[0]));
    }

    Traffic& traffic = launches.traffic[launch];
    std::ranges::copy(kernel.reads, std::back_inserter(traffic.reads));
    std::ranges::copy(kernel.writes, std::back_inserter(traffic.writes));
    std::ranges::copy(kernel.overwrites, std::back_inserter(traffic.overwrites));
    launches.kernels[launch].push_back(number);
    launch_of_kernel.push_back(launch);
    for (const ValueId id : kernel.writes) launch_of_value[id] = launch;
  }
  for (Step& step : launches.steps) {
    if (can_share_a_launch(step)) step.calls = backend.share_launches(std::move(step.calls));
  }
  return launches;
}

}  // namespace jute::jit
