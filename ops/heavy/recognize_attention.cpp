#include "ops/heavy/recognize_attention.h"

#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/heavy/attention_node.h"
#include "ops/heavy/product_nodes.h"
#include "runtime/graph/shortcuts.h"

namespace jute {
namespace {

/// Returns the value of x, if x is a constant that needs no gradient.
std::optional<double> number_in(const Var& x) {
  const std::optional<Definition> definition = definition_of(x);
  if (!definition || definition->operation.kind != Kind::scalar || x.requires_grad()) return std::nullopt;
  const std::int64_t bits = definition->arguments[0];
  return x.dtype() == Dtype::float64 ? std::bit_cast<double>(bits)
                                     : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

bool is_same(const Var& a, const Var& b) { return a.node() == b.node() && a.history() == b.history(); }

/// Matches the pattern backwards from its last operator. `skipped` collects the Vars that the attention node bypasses.
class Matcher {
 public:
  std::vector<Var> skipped;

  /// Returns the operands of x if `prim` made it, and otherwise none.
  std::vector<Var> through(const Var& x, Prim prim) {
    std::optional<Definition> definition = definition_of(x);
    if (!definition || definition->operation.kind != Kind::elementwise || definition->operation.prim != prim) return {};
    skipped.push_back(x);
    return std::move(definition->operands);
  }

  /// Returns the operand of x, if x reduces each row of a Var of `shape` by `combine`. Otherwise no Var.
  Var through_rows(const Var& x, Combine combine, const Shape& shape) {
    const std::optional<Definition> definition = definition_of(x);
    const Axes row = Axes::only(shape.rank() - 1);
    if (!definition || definition->operation.kind != Kind::reduce || definition->operation.combine != combine ||
        definition->operation.axes != row || x.shape() != reduced_shape(shape, row, KeepDims::yes)) {
      return {};
    }
    skipped.push_back(x);
    return definition->operands[0];
  }

  /// Returns the scores, if `weights` is exp(scores - their maximum) divided by its sum, or times 1 / that sum.
  Var through_softmax(const Var& weights) {
    std::vector<Var> quotient = through(weights, Prim::divide);
    if (quotient.empty()) {
      quotient = through(weights, Prim::multiply);
      const std::vector<Var> inverse = quotient.empty() ? quotient : through(quotient[1], Prim::divide);
      if (inverse.empty() || number_in(inverse[0]) != 1) return {};
      quotient[1] = inverse[1];
    }
    if (!is_same(through_rows(quotient[1], Combine::add, weights.shape()), quotient[0])) return {};
    const std::vector<Var> exponent = through(quotient[0], Prim::exp);
    const std::vector<Var> shifted = exponent.empty() ? exponent : through(exponent[0], Prim::subtract);
    if (shifted.empty() || through_rows(shifted[1], Combine::maximum, weights.shape()).node() != shifted[0].node()) {
      return {};
    }
    return shifted[0];
  }

  struct Product {
    Var query, swapped_key;
    /// The factor, or the divisor if `divides`. It stays a Var, so that the Plan does not depend on its value.
    Var scale = {};
    bool divides = false;
  };

  /// Returns the parts of x, if x is a matmul of `shape`, perhaps scaled.
  std::optional<Product> through_product(Var x, const Shape& shape) {
    Product product;
    std::vector<Var> scaled = through(x, Prim::divide);
    product.divides = !scaled.empty();
    if (scaled.empty()) scaled = through(x, Prim::multiply);
    if (!scaled.empty()) {
      if (!product.divides && scaled[0].numel() == 1) std::swap(scaled[0], scaled[1]);
      if (scaled[1].numel() != 1 || scaled[1].rank() > shape.rank()) return std::nullopt;
      x = scaled[0];
      product.scale = scaled[1];
    }
    const std::optional<Definition> definition = definition_of(x);
    if (!definition || definition->operation.kind != Kind::matmul || x.shape() != shape) return std::nullopt;
    skipped.push_back(x);
    product.query = definition->operands[0];
    product.swapped_key = definition->operands[1];
    return product;
  }
};

bool is_masking(const Var& fill) { return number_in(fill).value_or(0) <= kHighestFill; }

}  // namespace

Var recognize_attention(const Var& weights, const Var& value) {
  if (is_half(weights.dtype()) || rows_of(weights) == 1 || weights.numel() == 0 || value.numel() == 0) return {};
  Matcher matcher;
  const Shape& shape = weights.shape();
  const Var scores = matcher.through_softmax(weights);
  if (!scores.defined()) return {};

  std::optional<Matcher::Product> product;
  Var mask;
  Masking masking = Masking::adds;
  if (const std::vector<Var> sum = matcher.through(scores, Prim::add); !sum.empty()) {
    for (int side = 0; side < 2 && !product; ++side) {
      product = matcher.through_product(sum[side], shape);
      mask = sum[1 - side];
    }
  } else if (const std::vector<Var> choice = matcher.through(scores, Prim::select); !choice.empty()) {
    const bool masks_where_true = is_masking(choice[1]);
    if (!masks_where_true && !is_masking(choice[2])) return {};
    product = matcher.through_product(choice[masks_where_true ? 2 : 1], shape);
    if (!product) return {};
    mask = (masks_where_true ? where(choice[0], choice[1], 0) : where(choice[0], 0, choice[2])).stopped();
    masking = Masking::fills;
  } else {
    product = matcher.through_product(scores, shape);
  }
  if (!product || product->query.numel() == 0) return {};

  Var query = product->query;
  if (product->scale.defined()) query = product->divides ? query / product->scale : query * product->scale;
  const Var fused = node::attention(query, swapped(product->swapped_key), value, mask,
                                    {.scale = 1, .causal = false, .masking = masking});
  return with_shortcut(node::matmul(weights, value), fused, matcher.skipped);
}

}  // namespace jute
