/// Running sums and products.

#include <algorithm>
#include <memory>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/nodes.h"
#include "ops/promotion.h"
#include "ops/reduce.h"

namespace jute {
namespace {

/// The running `combine` along the middle axis of x [outer, length, inner]. Each element folds those before it in its
/// block, and then the blocks before that, whose totals are scanned likewise. So it is parallel, and rounds little.
Var scanned(const Var& x, Combine combine) {
  constexpr std::int64_t kBlock = 8;
  const std::int64_t outer = x.shape()[0], length = x.shape()[1], inner = x.shape()[2];
  const Var neutral = identity(combine, x.dtype());

  const std::int64_t block = std::min(length, kBlock), blocks = (length + kBlock - 1) / kBlock;
  const Shape pairs{outer, blocks, block, block, inner};
  const Point pair = coordinates_of(pairs);
  const IndexMap earlier{{pair[0], pair[1] * block + pair[2], pair[4]}, {{pair[3] - pair[2], block}}};
  Var running = folded(gathered(x, pairs, {earlier}, neutral), combine, Axes::only(2), KeepDims::no);

  if (blocks > 1) {
    const Shape each_block{outer, blocks, inner};
    const Point at = coordinates_of(each_block);
    const Var totals_before = gathered(running, each_block, {{{at[0], at[1] - 1, block - 1, at[2]}}}, neutral);
    const Var carried = reshaped(scanned(totals_before, combine), {outer, blocks, 1, inner});
    running = elementwise({}, prim_of(combine), x.dtype(), {&running, &carried});
  }
  return gathered(reshaped(running, {outer, blocks * block, inner}), x.shape(), {{coordinates_of(x.shape())}});
}

Var scan(std::string_view op, const Var& x, Combine combine, int dim) {
  const Shape& shape = x.shape();
  const int axis = checked_axis(op, dim, shape);
  const Var wide = cast(x, accumulator_type(x.dtype()));
  const Shape rows{shape.product(0, axis), shape[axis], shape.product(axis + 1, shape.rank())};
  const Var running = x.numel() == 0 ? wide.alias() : reshaped(scanned(reshaped(wide, rows), combine), shape);
  return is_half(x.dtype()) ? cast(running, x.dtype()) : running;
}

/// The running sum from the other end, which is cheaper than going back through the blocks.
class CumsumGradient : public CustomGradient {
 public:
  explicit CumsumGradient(int dim) : dim_(dim) {}

  std::vector<Var> gradients(std::span<const Var> upstream) override {
    return {flip(cumsum(flip(upstream[0], {dim_}), dim_), {dim_})};
  }

 private:
  int dim_;
};

}  // namespace

Var cumsum(const Var& x, int dim) {
  const Var sums = scan("cumsum", x, Combine::add, dim);
  return with_custom_gradient({&x, 1}, {&sums, 1}, std::make_shared<CumsumGradient>(dim))[0];
}

Var cumprod(const Var& x, int dim) { return scan("cumprod", x, Combine::multiply, dim); }

}  // namespace jute
