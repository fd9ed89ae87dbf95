/// Recognises attention that a user spelled as matmul, scale, mask, softmax, matmul.
#pragma once

#include "runtime/graph/var.h"

namespace jute {

/// The product of `weights` and `value`, which have one batch, as an attention node, or no Var if `weights` is no
/// softmax of a matmul. That matmul may be multiplied or divided by a number, and then have a mask added or have
/// places filled with a number of -1 or less.
Var recognize_attention(const Var& weights, const Var& value);

}  // namespace jute
