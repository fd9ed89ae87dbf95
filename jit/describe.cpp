#include "jit/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

namespace jute::jit {
namespace {

std::string describe_kernel(const Program& program, const Roots& roots, const FusedKernel& kernel, Depth depth) {
  std::string text;
  for (const auto& [id, boundary] : kernel.roots) {
    text += fmt::format("//   {}\n", to_string(program, id));
    if (std::ranges::count(kernel.writes, id) == 0) continue;
    text += fmt::format("//     stored because {}\n", explain(roots.reasons[id]));
    if (!boundary.empty()) text += fmt::format("//     not fused further because {}\n", boundary);
  }
  for (const KernelNest& part : kernel.nests) {
    if (depth == Depth::every_stage) text += fmt::format("/*\n{}*/\n", to_string(part.nest));
  }
  return text;
}

/// Says how the largest part of a Step is shared among a pool's threads. A GPU's Calls have no such estimate.
std::string describe_tasks(const Step& step) {
  std::int64_t work = 0, tasks = 0;
  for (const Call& call : step.calls) {
    if (step.in_sequence && call.work <= work) continue;
    work = call.work + (step.in_sequence ? 0 : work);
    tasks = call.grid.tiles() + (step.in_sequence ? 0 : tasks);
  }
  return work == 0 ? "" : fmt::format("// Its tasks: {}, with about {} vector instructions in all.\n", tasks, work);
}

}  // namespace

std::string describe(const Program& recorded, const Lowering& lowering, std::string_view target, Depth depth) {
  const Program& program = lowering.simplified.program;
  const std::size_t count = lowering.plan.steps.size();
  std::string text = fmt::format("// {} kernel{} for {}\n", count, count == 1 ? "" : "s", target);
  if (depth == Depth::every_stage) {
    text += fmt::format("/* Recorded:\n{}\nSimplified:\n{}*/\n", to_string(recorded), to_string(program));
  }
  std::map<std::string_view, std::size_t> first_shown;
  for (std::size_t launch = 0; launch < count; ++launch) {
    text += fmt::format("\n// Kernel {} computes\n", launch + 1);
    for (const std::size_t number : lowering.kernels[launch]) {
      text += describe_kernel(program, lowering.fusion.roots, lowering.fusion.kernels[number], depth);
    }
    const Step& step = lowering.plan.steps[launch];
    text += describe_tasks(step);
    const auto show = [&](const std::string& source) {
      const auto [shown, is_new] = first_shown.emplace(source, launch);
      if (is_new) text += source;
      if (shown->second != launch && !source.empty()) {
        text += fmt::format("// Its source is that of kernel {}.\n", shown->second + 1);
      }
    };
    // Calls that are not in sequence share a launch, and so have one source.
    for (const Call& call : std::span(step.calls).first(step.in_sequence ? step.calls.size() : 1)) show(call.source);
    show(step.epilogue);
  }
  return text;
}

}  // namespace jute::jit
