#pragma once

#include <span>
#include <string>
#include <vector>

#include "jit/cpu/abi.h"
#include "jit/cpu/target.h"

namespace jute {

/// The function `kernel` of each source, valid for the life of the process.
///
/// A kernel is looked for in memory, then in the disk cache; those still missing are compiled in parallel and
/// stored. With `flags().forbid_compile`, a miss throws instead. Call it under the graph lock.
std::vector<abi::Kernel> load_kernels(std::span<const std::string> sources, const jit::CpuTarget& target);

}  // namespace jute
