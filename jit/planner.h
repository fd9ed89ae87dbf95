/// From a Program to a Plan: the list of the compiler's passes.
#pragma once

#include <cstdint>
#include <string>

#include "jit/plan/plan.h"
#include "jit/target.h"

namespace jute::jit {

class KernelMemo;

struct PlanOptions {
  Target target;
  /// It shapes the CPU's grids, but neither sources nor results.
  int threads = 1;
  bool fuse = true;
  /// Whether float32 heavy nodes on CUDA may round their operands to TF32.
  bool use_tensorcore = false;
};

/// A pure function of Program and options, and near linear in the Program's size.
[[nodiscard]] Plan make_plan(const Program& program, const PlanOptions& options, KernelMemo& memo);

enum class Depth : std::uint8_t {
  /// Each launch, what it stores and why, and its source.
  kernels,
  /// Also the Program before and after simplifying, and each kernel's nests.
  every_stage,
};

std::string describe_plan(const Program& program, const PlanOptions& options, Depth depth);

struct Outline;
/// One for each Step of the Plan.
std::vector<Outline> outline_plan(const Program& program, const PlanOptions& options);

}  // namespace jute::jit
