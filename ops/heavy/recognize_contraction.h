/// Recognises a matmul or a convolution that a user spelled as reindex or broadcast, multiply and sum.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// The sum of `terms` along `axes` as a heavy node, or no Var if it is none. This happens as the sum is recorded, so
/// that its gradients are heavy nodes too.
///
/// The axes' roles decide, not their order: one that both factors vary along is summed over or is a batch or a group,
/// and one that only one does is its rows or columns. A row plus a summed axis in one index is a sliding window.
Var recognize_contraction(const Var& terms, Axes axes, KeepDims keep);

}  // namespace jute
