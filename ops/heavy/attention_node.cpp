/// A node has one result, so an attention node packs its several results into one vector.
#include "ops/heavy/attention_node.h"

#include <memory>
#include <utility>

#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/softmax.h"
#include "ops/heavy/product_nodes.h"

namespace jute {
namespace {

constexpr int kQuery = 0, kKey = 1, kValue = 2, kMask = 3;
/// Further operands of Kind::attention_gradient.
constexpr int kUpstream = 5, kGradientMask = 6;

/// Returns the part of a packed vector that begins at `start`, in `shape`.
Var unpacked(const Var& packed, std::int64_t start, const Shape& shape) {
  const Point position{Index::coordinate(0, shape.numel()) + start};
  return node::reshape(node::reindex(packed, {shape.numel()}, {{position}}), shape);
}

/// Unpacks the gradient of query, key or value from a vector laid out like the result of Kind::attention_gradient.
Var unpacked_gradient(const Var& packed, const Backward& backward, int position) {
  std::int64_t start = 0;
  for (int before = 0; before < position; ++before) start += backward.operand(before).numel();
  return unpacked(packed, start, backward.operand(position).shape());
}

Shape with_last(Shape shape, std::int64_t size) {
  shape.back() = size;
  return shape;
}

Var widened(const Var& x) { return cast(x, working_type(x.dtype())); }

Var row_sums(const Var& x) { return node::reduce(x, Combine::add, Axes::only(x.rank() - 1), KeepDims::yes); }

/// Returns the gradient of a softmax's operand, given its result `weights` and their `gradient`.
Var through_softmax(const Var& weights, const Var& gradient) {
  return weights * (gradient - row_sums(weights * gradient));
}

/// Returns where the mask replaces the scores, or no Var if it is only added to them.
Var filled_positions(const Var& mask, const Attention& options) {
  return mask.defined() && options.masking != Masking::adds ? mask <= options.highest_fill() : Var{};
}

Var operand_if_any(const Backward& backward, int position) {
  return position < backward.operand_count() ? backward.operand(position) : Var{};
}

/// Second derivatives are composed from plain operators, and take memory for the whole matrix of weights. `of_x` is the
/// gradient with respect to x.
Var widened_second_derivative(const Backward& backward, int position) {
  const Attention& options = backward.operation().attention();
  const Var q = widened(backward.operand(kQuery)), k = widened(backward.operand(kKey));
  const Var v = widened(backward.operand(kValue)), u = widened(backward.operand(kUpstream));
  const Var of_gradients = widened(backward.upstream());
  const Var of_dq = unpacked_gradient(of_gradients, backward, kQuery);
  const Var of_dk = unpacked_gradient(of_gradients, backward, kKey);
  const Var of_dv = unpacked_gradient(of_gradients, backward, kValue);

  // The node computed dp = u vᵀ, ds = through_softmax(p, dp), dq = scale ds k, dk = scale dsᵀ q and dv = pᵀ u.
  const Var mask = operand_if_any(backward, kGradientMask), filled = filled_positions(mask, options);
  const auto unless_filled = [&](const Var& x) { return filled.defined() ? where(filled, 0, x) : x; };
  const Var p = attention_weights(q, k, mask, options);
  const Var of_ds = unless_filled(node::matmul_transpose(of_dq, k) + node::matmul_transpose(q, of_dk)) * options.scale;
  if (position == kValue) return node::matmul(swapped(through_softmax(p, of_ds)), u);
  if (position == kUpstream) return node::matmul(through_softmax(p, of_ds), v) + node::matmul(p, of_dv);

  const Var dp = node::matmul_transpose(u, v), ds = unless_filled(through_softmax(p, dp));
  const Var of_p = node::matmul_transpose(u, of_dv) + of_ds * (dp - row_sums(p * dp)) - dp * row_sums(p * of_ds);
  Var of_scores = unless_filled(through_softmax(p, of_p));
  if (position == kGradientMask) return of_scores;
  if (position == kQuery) return (node::matmul(ds, of_dk) + node::matmul(of_scores, k)) * options.scale;
  return (node::matmul(swapped(ds), of_dq) + node::matmul(swapped(of_scores), q)) * options.scale;
}

Var gradient_of_attention_gradient(const Backward& backward, int position) {
  return cast(widened_second_derivative(backward, position), backward.operand(position).dtype());
}

Var packed_gradients(Operands operands, const Var& mask, std::shared_ptr<const Detail> options) {
  if (mask.defined()) operands.push_back(&mask);
  const std::int64_t count = operands[kQuery]->numel() + operands[kKey]->numel() + operands[kValue]->numel();
  return record({.kind = Kind::attention_gradient, .detail = std::move(options)}, operands[kQuery]->dtype(), {count},
                operands, {gradient_of_attention_gradient, Reads::operands});
}

Var gradient_of_attention(const Backward& backward, int position) {
  const Var q = backward.operand(kQuery), k = backward.operand(kKey), v = backward.operand(kValue);
  const Var mask = operand_if_any(backward, kMask);
  const Shape output_shape = with_last(q.shape(), v.shape().back());
  if (position == kMask) {
    return through_softmax(attention_weights(widened(q), widened(k), mask, backward.operation().attention()),
                           node::matmul_transpose(unpacked(backward.upstream(), 0, output_shape), widened(v)));
  }

  Var& gradients = backward.memo();
  if (!gradients.defined()) {
    // The output and the statistics only save the kernel work, so they are stopped: the second derivative is taken
    // through query, key and value.
    const Var result = backward.result().stopped();
    const Var output = unpacked(result, 0, output_shape).stopped();
    const Var statistics = unpacked(result, output.numel(), with_last(q.shape(), 2)).stopped();
    const Var upstream = cast(unpacked(backward.upstream(), 0, output_shape), q.dtype());
    gradients = packed_gradients({&q, &k, &v, &output, &statistics, &upstream}, mask, backward.operation().detail);
  }
  return unpacked_gradient(gradients, backward, position);
}

/// Reshapes x [batch..., rows, columns] to the two batch axes that the node takes.
Var in_heads(const Var& x) {
  const Shape& shape = x.shape();
  const int rows = shape.rank() - 2;
  return node::reshape(x, {shape.product(0, rows - 1), rows > 0 ? shape[rows - 1] : 1, shape[rows], shape.back()});
}

Var mask_in_heads(const Var& mask, const Var& query, const Var& key) {
  return mask.defined() ? in_heads(node::broadcast(mask, with_last(query.shape(), rows_of(key)))) : Var{};
}

Var packed_attention(const Var& query, const Var& key, const Var& value, const Var& mask, const Attention& options) {
  const Var q = in_heads(query), k = in_heads(key), v = in_heads(value), full_mask = mask_in_heads(mask, query, key);
  Operands operands{&q, &k, &v};
  if (mask.defined()) operands.push_back(&full_mask);
  return record({.kind = Kind::attention, .detail = std::make_shared<const Detail>(options)}, working_type(q.dtype()),
                {q.shape().product(0, 3) * (v.shape().back() + 2)}, operands,
                {gradient_of_attention, Reads::everything});
}

}  // namespace

Var node::attention(const Var& query, const Var& key, const Var& value, const Var& mask, const Attention& options) {
  const Var packed = packed_attention(query, key, value, mask, options);
  return unpacked(packed, 0, with_last(query.shape(), value.shape().back()));
}

node::Attended node::attention_with_statistics(const Var& query, const Var& key, const Var& value, const Var& mask,
                                               const Attention& options) {
  const Var packed = packed_attention(query, key, value, mask, options);
  const Var output = unpacked(packed, 0, with_last(query.shape(), value.shape().back()));
  return {output, unpacked(packed, output.numel(), with_last(query.shape(), 2)).stopped()};
}

std::array<Var, 3> node::attention_gradients(const Var& query, const Var& key, const Var& value, const Var& mask,
                                             const Attended& results, const Var& upstream, const Attention& options) {
  const Var q = in_heads(query), k = in_heads(key), v = in_heads(value), u = in_heads(upstream);
  const Var output = in_heads(results.output).stopped(), statistics = in_heads(results.statistics).stopped();
  const Var packed = packed_gradients({&q, &k, &v, &output, &statistics, &u}, mask_in_heads(mask, query, key),
                                      std::make_shared<const Detail>(options));
  return {unpacked(packed, 0, query.shape()), unpacked(packed, q.numel(), key.shape()),
          unpacked(packed, q.numel() + k.numel(), value.shape())};
}

Var attention_weights(const Var& query, const Var& key, const Var& mask, const Attention& options) {
  Var scores = node::matmul_transpose(query, key) * options.scale;
  if (mask.defined()) scores = scores + mask;
  if (const Var filled = filled_positions(mask, options); filled.defined())
    scores = where(filled, mask.stopped(), scores);
  if (options.causal) {
    const Shape matrix{scores.shape()[scores.rank() - 2], scores.shape().back()};
    scores = where(coordinate(matrix, 1) <= coordinate(matrix, 0), scores, identity(Combine::maximum, scores.dtype()));
  }
  const Axes row = Axes::only(scores.rank() - 1);
  if (options.masking != Masking::hides) return softmax_over(scores, row);
  const Var largest = node::reduce(scores.stopped(), Combine::maximum, row, KeepDims::yes);
  const Var sees_nothing = isneginf(largest);
  return where(sees_nothing, 0, softmax_over(where(sees_nothing, 0, scores), row));
}

}  // namespace jute
