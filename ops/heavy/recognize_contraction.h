/// Recognises a matmul or a convolution that a user wrote with plain operators: reindex or broadcast, multiply and sum.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// Returns the sum of `terms` along `axes` as a matmul or convolution node, or no Var if it is neither. This happens as
/// the sum is recorded, so that its gradients are heavy nodes too.
///
/// The axes' roles decide, not their order. An axis that both factors vary along is the depth if it is summed, and else
/// a batch or a group. An axis that only one factor varies along is a row or a column. An index that adds a row axis to
/// a summed axis is a sliding window.
Var recognize_contraction(const Var& terms, Axes axes, KeepDims keep);

}  // namespace jute
