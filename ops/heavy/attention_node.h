/// The attention node, with its gradient rules.
#pragma once

#include <array>

#include "jit/ir/operation.h"
#include "runtime/graph/var.h"

namespace jute {

namespace node {

/// Records attention for query [batch..., L, D], key [batch..., S, D], value [batch..., S, E] and an optional mask that
/// broadcasts to [batch..., L, S]. None is empty. Query, key and value have one float dtype, and the mask and the
/// result have its working type.
Var attention(const Var& query, const Var& key, const Var& value, const Var& mask, const Attention& options);

/// The output, and the statistics [batch..., L, 2] that Kind::attention describes.
struct Attended {
  Var output, statistics;
};
Attended attention_with_statistics(const Var& query, const Var& key, const Var& value, const Var& mask,
                                   const Attention& options);

/// Returns the gradients of query, key and value, for a caller that has kept the results itself. `upstream` has the
/// query's dtype.
std::array<Var, 3> attention_gradients(const Var& query, const Var& key, const Var& value, const Var& mask,
                                       const Attended& results, const Var& upstream, const Attention& options);

}  // namespace node

/// Composes the weights [batch..., L, S] from plain operators. The attention node never stores them.
Var attention_weights(const Var& query, const Var& key, const Var& mask, const Attention& options);

}  // namespace jute
