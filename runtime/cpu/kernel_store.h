/// From C++ source to functions in this process, through the disk cache.
#pragma once

#include <span>
#include <vector>

#include "jit/cpu/abi.h"
#include "jit/cpu/target.h"
#include "jit/plan/plan.h"

namespace jute {

/// Best first, and none above JUTE_CPU_TARGET. Throws ValueError if that names a level that this machine lacks.
std::vector<jit::Isa> levels_that_run_here();

/// Returns the instruction set that kernels are made for: the best that this machine runs and the cache was prewarmed
/// for, or else the machine's own. It is fixed at first use, so that a value has the same bits wherever the process
/// computes it.
jit::Isa cpu_isa();

/// Returns the function `kernel` of each source, as KernelLoader finds or compiles it. Call it under the CompilerLock.
std::vector<abi::Kernel> load_kernels(std::span<const jit::KernelSource> sources, const jit::CpuTarget& target);

}  // namespace jute
