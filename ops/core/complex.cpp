#include "ops/core/complex.h"

#include <optional>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "runtime/graph/shortcuts.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

constexpr int kReal = 0, kImag = 1;

Var as_complex_gradient(const Backward& backward, int /*position*/) {
  return node::reshape(view_as_real(backward.upstream()), backward.operand_shape(0));
}

Var as_real_gradient(const Backward& backward, int /*position*/) {
  return node::reshape(view_as_complex(backward.upstream()), backward.operand_shape(0));
}

Var joined_gradient(const Backward& backward, int position) {
  return position == kReal ? real(backward.upstream()) : imag(backward.upstream());
}

template <int kPart>
Var part_gradient(const Backward& backward, int /*position*/) {
  const Var &g = backward.upstream(), zero = constant(0, g.dtype());
  return kPart == kReal ? joined({g, zero}) : joined({zero, g});
}

/// If `stacked` is what `with_part` makes of a part at `which` along a last axis of 2, returns its definition.
std::optional<Definition> stacking_step(const Var& stacked, int which) {
  std::optional<Definition> step = definition_of(stacked);
  if (!step || step->operation.kind != Kind::reindex || step->operands.size() != 2) return std::nullopt;
  Shape part = stacked.shape();
  if (std::exchange(part.back(), 1) != 2 || step->operands[0].shape() != part) return std::nullopt;
  Point point = coordinates_of(stacked.shape());
  point.back() += -which;
  const IndexMap& map = step->operation.map();
  return map.bounds.empty() && map.point == point ? step : std::nullopt;
}

/// Follows a stopped Var back through pending reshapes, and stops early at the shape `wanted`.
Var before_reshapes(Var x, const Shape* wanted = nullptr) {
  while (wanted == nullptr || x.shape() != *wanted) {
    const std::optional<Definition> definition = definition_of(x);
    if (!definition || definition->operation.kind != Kind::reshape) break;
    x = definition->operands[0];
  }
  return x;
}

/// If z is a pending stack of two parts, returns the value of one. Otherwise it returns no Var.
Var stacked_part(const Var& z, int which) {
  if (is_computed(z)) return {};
  const Var stacked = before_reshapes(z.stopped());
  if (is_complex(stacked.dtype())) return {};
  std::optional<Definition> step = stacking_step(stacked, kImag);
  if (step && which == kReal) {
    step = step->operands[1].shape() == stacked.shape() ? stacking_step(step->operands[1], kReal) : std::nullopt;
  }
  if (!step) return {};
  const Var earlier = before_reshapes(step->operands[0], &z.shape());
  return node::reshape(is_complex(earlier.dtype()) ? step->operands[0] : earlier, z.shape());
}

template <int kPart>
Var part_of(const Var& z) {
  const GraphLock lock;
  Var value = stacked_part(z, kPart);
  if (!value.defined()) {
    Point point = coordinates_of(z.shape());
    point.emplace_back(kPart);
    value = node::reindex(view_as_real(z).stopped(), z.shape(), {{std::move(point)}});
  }
  // The history leads through z, however the value was found, since z may be a gradient's target.
  return with_gradient_rule(value, {&z}, {part_gradient<kPart>, Reads::nothing});
}

}  // namespace

Var with_last_axis(const Var& x) {
  Shape shape = x.shape();
  shape.push_back(1);
  return node::reshape(x, shape);
}

Var joined(const Parts& z) {
  const GraphLock lock;
  const Var zero = constant(0, z.real.dtype());
  const Var& given = z.imag.defined() ? z.imag : zero;
  Shape shape = checked_broadcast("complex", z.real.shape(), given.shape());
  const Var parts[] = {node::broadcast(z.real, shape), node::broadcast(given, shape)};
  shape.push_back(2);
  Var stacked = zero;
  for (const int which : {kReal, kImag}) {
    stacked = with_part(Kind::reindex, stacked, shape, with_last_axis(parts[which].stopped()), shape.rank() - 1, which);
  }
  return with_gradient_rule(view_as_complex(stacked), {&parts[kReal], &parts[kImag]},
                            {joined_gradient, Reads::nothing});
}

Var make_complex(const Operand& real, const Operand& imag) {
  constexpr std::string_view kOp = "make_complex";
  const Dtype dtype = promote(real, imag), parts = real_type(complex_type(dtype));
  require_real(kOp, dtype);
  return joined({as_var(kOp, real, parts), as_var(kOp, imag, parts)});
}

Var polar(const Var& abs, const Var& angle) {
  const Var wide = cast(angle, working_type(promote(abs.dtype(), angle.dtype())));
  return make_complex(abs * cos(wide), abs * sin(wide));
}

Var real(const Var& z) { return is_complex(z.dtype()) ? part_of<kReal>(z) : z; }
Var imag(const Var& z) { return is_complex(z.dtype()) ? part_of<kImag>(z) : constant(0, z.dtype(), z.shape()); }
Var conj(const Var& z) { return is_complex(z.dtype()) ? joined({real(z), -imag(z)}) : z; }
Var angle(const Var& z) { return atan2(imag(z), real(z)); }

Var view_as_complex(const Var& packed) {
  constexpr std::string_view kOp = "view_as_complex";
  require_real(kOp, packed.dtype());
  Shape shape = packed.shape();
  if (shape.empty() || shape.back() != 2) {
    refuse(kOp, "shape {} should end in 2, for the real and the imaginary part", to_string(shape));
  }
  shape.pop_back();
  const Dtype dtype = complex_type(packed.dtype());
  const Var parts = cast(packed, real_type(dtype));
  return record({.kind = Kind::reshape}, dtype, shape, {&parts}, {as_complex_gradient, Reads::nothing});
}

Var view_as_real(const Var& z) {
  if (!is_complex(z.dtype())) refuse<TypeError>("view_as_real", "expected a complex dtype, not {}", name_of(z.dtype()));
  Shape shape = z.shape();
  shape.push_back(2);
  return record({.kind = Kind::reshape}, real_type(z.dtype()), shape, {&z}, {as_real_gradient, Reads::nothing});
}

}  // namespace jute
