#include "ops/linalg/norms.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/nodes.h"
#include "ops/heavy/product_nodes.h"
#include "ops/linalg/factorize.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/movement.h"

namespace jute::linalg {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void require_matrices(std::string_view op, const Var& a) {
  if (a.rank() < 2) refuse(op, "shape {} should end in a matrix", to_string(a.shape()));
}

void require_order(std::string_view op, const NormOrder& order) {
  for (const NormOrder known :
       std::initializer_list<NormOrder>{"fro", "nuc", 1.0, -1.0, 2.0, -2.0, kInfinity, -kInfinity}) {
    if (order == known) return;
  }
  refuse(op, "the order is {}; expected 'fro', 'nuc', or plus or minus 1, 2 or inf",
         std::visit([](auto given) { return fmt::format("{}", given); }, order));
}

/// The norm over the last two axes, which it drops. The order must be valid.
Var norm_of_last_two(const Var& a, const NormOrder& order) {
  if (order == NormOrder("fro") || a.numel() == 0) return norm(a, 2, {-2, -1});
  if (order == NormOrder("nuc")) return sum(svdvals(a), {-1});
  const double p = std::get<double>(order);
  const Var candidates = std::abs(p) == 2 ? svdvals(a) : sum(abs(a), {std::isinf(p) ? -1 : -2});
  return p > 0 ? max(candidates, {-1}) : min(candidates, {-1});
}

}  // namespace

Var matrix_norm(const Var& a, NormOrder order, const Dims& dims, KeepDims keep) {
  constexpr std::string_view kOp = "matrix_norm";
  require_matrices(kOp, a);
  require_order(kOp, order);
  const Axes axes = checked_axes(kOp, dims, a.shape());
  Dims others;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (!axes.has(axis)) others.push_back(axis);
  }
  if (dims.size() != 2 || others.size() != a.rank() - 2) refuse(kOp, "dim is {}; expected two axes", to_string(dims));
  others.append(dims);
  const Var result = norm_of_last_two(permute(cast(a, working_type(a.dtype())), others), order);
  return cast(node::reshape(result, reduced_shape(a.shape(), axes, keep)), float_type(a.dtype()));
}

Var cond(const Var& a, NormOrder order) {
  constexpr std::string_view kOp = "cond";
  require_matrices(kOp, a);
  require_order(kOp, order);
  const Dtype dtype = float_type(a.dtype());
  const Var wide = cast(a, working_type(dtype));
  if (a.numel() == 0) return cast(norm_of_last_two(wide, order), dtype);
  if (order == NormOrder(2.0) || order == NormOrder(-2.0)) {
    const Var values = svdvals(wide), largest = max(values, {-1}), smallest = min(values, {-1});
    return cast(order == NormOrder(2.0) ? largest / smallest : smallest / largest, dtype);
  }
  const std::int64_t size = rows_of(a);
  if (size != a.shape().back())
    refuse(kOp, "shape {} should end in a square matrix for this order", to_string(a.shape()));
  // `inv` would raise for a singular matrix, so it is given the identity in its place.
  const Var is_singular = equal(slogdet(wide.stopped()).sign, 0);
  const Var regular =
      where(node::reshape(is_singular, matrices(batch_of(a), 1, 1)), eye(size, size, wide.dtype()), wide);
  return cast(where(is_singular, kInfinity, norm_of_last_two(regular, order) * norm_of_last_two(inv(regular), order)),
              dtype);
}

Var matrix_rank(const Var& a, double atol, std::optional<double> rtol, bool hermitian) {
  require_matrices("matrix_rank", a);
  const Var wide = cast(a, working_type(a.dtype())).stopped();
  const Var values = hermitian ? abs(eigvalsh(wide)) : svdvals(wide);
  const double epsilon = std::ldexp(1.0, -info_of(wide.dtype()).fraction_bits);
  const double usual = atol > 0 ? 0 : epsilon * static_cast<double>(std::max(rows_of(a), a.shape().back()));
  const Var largest = a.numel() == 0 ? values : max(values, {-1}, KeepDims::yes);
  return count_nonzero(values > maximum(largest * rtol.value_or(usual), atol), {-1});
}

}  // namespace jute::linalg
