/// Recognises attention that a user wrote with plain operators: matmul, scale, mask, softmax, matmul.
#pragma once

#include "runtime/graph/var.h"

namespace jute {

/// Returns `weights` times `value`, which have the same batch axes, as an attention node. It returns no Var unless
/// `weights` is the softmax of a matmul. That matmul may be multiplied or divided by a number, and then have a mask
/// added or have some scores replaced by a number of -1 or less.
Var recognize_attention(const Var& weights, const Var& value);

}  // namespace jute
