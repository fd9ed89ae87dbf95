/// From fused kernels to Steps, through a back end.
#pragma once

#include <span>
#include <vector>

#include "jit/backend/backend.h"
#include "jit/backend/kernel_memo.h"
#include "jit/passes/fusion/fuse.h"
#include "jit/passes/memory/repeated_products.h"

namespace jute::jit {

/// Returns a Step for each kernel of `fusion`, with its source written. `repeats` is what repeated_products found.
[[nodiscard]] std::vector<Step> emit_steps(const Program& program, const Fusion& fusion,
                                           std::span<const Repeat> repeats, const Backend& backend, KernelMemo& memo);

}  // namespace jute::jit
