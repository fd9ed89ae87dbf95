#include "ops/nn/attention.h"

#include <cmath>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/heavy/attention_node.h"
#include "ops/heavy/product_nodes.h"
#include "ops/nn/activation.h"

namespace jute {
namespace {

constexpr std::string_view kOp = "scaled_dot_product_attention";

/// Converts a mask to the floats that are added to the scores. A bool mask gives 0 where true, and -infinity elsewhere.
Var as_scores(const Var& mask, Dtype dtype) {
  if (mask.dtype() == Dtype::boolean) return where(mask, 0, identity(Combine::maximum, dtype)).stopped();
  return cast(mask, dtype);
}

}  // namespace

Var scaled_dot_product_attention(const Var& query, const Var& key, const Var& value, const Var& mask, double dropout_p,
                                 bool is_causal, std::optional<double> scale) {
  if (query.rank() < 2 || key.rank() < 2 || value.rank() < 2 || query.shape().back() != key.shape().back() ||
      rows_of(key) != rows_of(value)) {
    refuse(kOp, "query {}, key {} and value {} should be [..., L, D], [..., S, D] and [..., S, E]",
           to_string(query.shape()), to_string(key.shape()), to_string(value.shape()));
  }
  require_probability(kOp, "dropout_p", dropout_p);
  const Shape batch = checked_broadcast(kOp, checked_broadcast(kOp, batch_of(query), batch_of(key)), batch_of(value));
  const Shape scores = matrices(batch, rows_of(query), rows_of(key));
  if (mask.defined() && !broadcasts_to(mask.shape(), scores)) {
    refuse(kOp, "a mask of shape {} does not broadcast to the scores, of shape {}", to_string(mask.shape()),
           to_string(scores));
  }

  const Dtype dtype = float_type(promote(promote(query.dtype(), key.dtype()), value.dtype()));
  const Dtype working = working_type(dtype);
  const bool is_fused = dropout_p == 0 && batch.numel() > 0 && query.numel() > 0 && value.numel() > 0;
  const auto prepared = [&](const Var& x) { return in_batch(cast(x, is_fused ? dtype : working), batch); };
  const Var q = prepared(query), k = prepared(key), v = prepared(value);
  const Var bias = mask.defined() ? as_scores(mask, working) : Var{};
  const Attention options{scale.value_or(1 / std::sqrt(static_cast<double>(query.shape().back()))), is_causal};
  if (is_fused) return cast(node::attention(q, k, v, bias, options), dtype);
  return cast(node::matmul(dropout(attention_weights(q, k, bias, options), dropout_p), v), dtype);
}

}  // namespace jute
