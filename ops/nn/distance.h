/// How near two sets of vectors are, pair by pair. The operands broadcast.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// The cosine of the angle between the vectors along `dim`. Each one's length counts as at least `eps`.
Var cosine_similarity(const Var& a, const Var& b, int dim = 1, double eps = 1e-8);
/// The p-norm of a - b + eps, along the last axis.
Var pairwise_distance(const Var& a, const Var& b, double p = 2, double eps = 1e-6, KeepDims keep = KeepDims::no);

}  // namespace jute
