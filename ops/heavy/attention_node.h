/// The attention node, with its gradient rules.
#pragma once

#include "jit/ir/operation.h"
#include "runtime/graph/var.h"

namespace jute {

namespace node {

/// Records attention for query [batch..., L, D], key [batch..., S, D], value [batch..., S, E] and an optional mask that
/// broadcasts to [batch..., L, S]. None is empty. Query, key and value have one float dtype, and the mask and the
/// result have its working type.
Var attention(const Var& query, const Var& key, const Var& value, const Var& mask, const Attention& options);

}  // namespace node

/// Composes the weights [batch..., L, S] from plain operators. The attention node never stores them.
Var attention_weights(const Var& query, const Var& key, const Var& mask, const Attention& options);

}  // namespace jute
