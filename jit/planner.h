/// The way into the compiler: from a Program to a Plan. `lower`, in planner.cpp, lists the passes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jit/plan/plan.h"
#include "jit/plan/wave.h"
#include "jit/target.h"

namespace jute::jit {

class KernelMemo;
struct LaunchSummary;

struct PlanOptions {
  Target target;
  /// How many threads share a kernel's tiles. The number shapes grids, but neither sources nor results.
  int threads = 1;
  /// False gives each operator a kernel of its own.
  bool fuse = true;
  /// Whether float32 heavy nodes may round their operands to TF32, on a target that has it.
  bool use_tensorcore = false;
  /// The same for convolutions, if it differs.
  std::optional<bool> convolutions_use_tensorcore = std::nullopt;
};

/// Plans a `program` with no opaque node, in time near linear in its size. The Plan depends only on `program` and
/// `options`: `memo` just saves time.
[[nodiscard]] Plan make_plan(const Program& program, const PlanOptions& options, KernelMemo& memo);

/// Cuts `program` at its opaque nodes. If it has none, that gives one wave.
[[nodiscard]] std::vector<Wave> plan_waves(const Program& program, const PlanOptions& options);

/// How much describe_plan shows.
enum class Depth : std::uint8_t {
  /// Each launch, what it stores and why, and its source.
  kernels,
  /// Also the Program before and after simplifying, and each kernel's nests.
  every_stage,
};

/// Returns the text of jt.explain for the Plan of each of the Program's waves.
std::string describe_plan(const Program& program, const PlanOptions& options, Depth depth);

/// Returns a summary of each Step of those Plans and of each opaque node, in the order in which they run.
std::vector<LaunchSummary> summarize_plan(const Program& program, const PlanOptions& options);

}  // namespace jute::jit
