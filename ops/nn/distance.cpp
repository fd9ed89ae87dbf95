#include "ops/nn/distance.h"

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/reduce/reduce.h"

namespace jute {

Var cosine_similarity(const Var& a, const Var& b, int dim, double eps) {
  constexpr std::string_view kOp = "cosine_similarity";
  const Shape shape = checked_broadcast(kOp, a.shape(), b.shape());
  const int axis = checked_axis(kOp, dim, shape), from_end = axis - shape.rank();
  const Dtype dtype = float_type(promote(a.dtype(), b.dtype()));
  const auto direction = [&](const Var& x) {
    // Only the vectors' own axis is broadcast, so each length is found once however many pairs it is in.
    Shape vectors = x.shape();
    while (vectors.rank() < -from_end) vectors.insert(0, 1);
    vectors[vectors.rank() + from_end] = shape[axis];
    const Var wide = node::broadcast(cast(x, working_type(dtype)), vectors);
    return wide / maximum(norm(wide, 2, {from_end}, KeepDims::yes), eps);
  };
  return cast(sum(direction(a) * direction(b), {axis}), dtype);
}

Var pairwise_distance(const Var& a, const Var& b, double p, double eps, KeepDims keep) {
  checked_broadcast("pairwise_distance", a.shape(), b.shape());
  const Dtype dtype = float_type(promote(a.dtype(), b.dtype())), working = working_type(dtype);
  return cast(norm(cast(a, working) - cast(b, working) + eps, p, {-1}, keep), dtype);
}

}  // namespace jute
