/// Fused attention.
#pragma once

#include <optional>

#include "ops/base/operand.h"

namespace jute {

/// softmax(query keyᵀ scale + mask) value, for query [..., L, D], key [..., S, D] and value [..., S, E].
/// `scale` defaults to 1 / sqrt(D). A bool `mask` is true where a query may look; `is_causal` lets query i see keys
/// 0 to i. Without dropout or a gradient for the mask, it takes memory linear in the length.
Var scaled_dot_product_attention(const Var& query, const Var& key, const Var& value, const Var& mask = {},
                                 double dropout_p = 0, bool is_causal = false, std::optional<double> scale = {});

}  // namespace jute
