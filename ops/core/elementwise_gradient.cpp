/// The derivative of each scalar primitive. Each reads only what its row of the table says.
#include <numbers>

#include "ops/core/arithmetic.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/special.h"

namespace jute {
namespace {

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

Var unary_gradient(const Backward& node) {
  const Var& g = node.upstream();
  const auto x = [&] { return node.operand(0); };
  const auto y = [&] { return node.result(); };
  switch (node.operation().prim) {
    case Prim::cast: return g;
    case Prim::negative: return -g;
    case Prim::abs: return where(x() < 0, -g, g);
    case Prim::sqrt: return g * 0.5 / y();
    case Prim::exp: return g * y();
    case Prim::expm1: return g * (y() + 1);
    case Prim::log: return g / x();
    case Prim::log1p: return g / (x() + 1);
    case Prim::log2: return g * std::numbers::log2e / x();
    case Prim::log10: return g * std::numbers::log10e / x();
    case Prim::sigmoid: return g * y() * (1 - y());
    case Prim::erf: return g * kErfSlope * exp(-sqr(x()));
    case Prim::erfc: return g * -kErfSlope * exp(-sqr(x()));
    case Prim::cbrt: return g / (3 * sqr(y()));
    case Prim::lgamma: return g * digamma(x());
    case Prim::erfinv: return g * (1 / kErfSlope) * exp(sqr(y()));
    case Prim::sin: return g * cos(x());
    case Prim::cos: return -g * sin(x());
    case Prim::tan: return g * (1 + sqr(y()));
    case Prim::asin: return g / sqrt((1 - x()) * (1 + x()));
    case Prim::acos: return -g / sqrt((1 - x()) * (1 + x()));
    case Prim::atan: return g / (1 + sqr(x()));
    case Prim::sinh: return g * cosh(x());
    case Prim::cosh: return g * sinh(x());
    case Prim::tanh: return g * (1 - sqr(y()));
    case Prim::asinh: return g / hypot(x(), 1);
    case Prim::acosh: return g / (sqrt(x() - 1) * sqrt(x() + 1));
    case Prim::atanh: return g / ((1 - x()) * (1 + x()));
    default: return {};
  }
}

Var divisor_gradient(const Var& g, const Var& a, const Var& b) {
  if (b.numel() == g.numel() || is_half(g.dtype())) return -(g / b) * (a / b);
  // A divisor that is broadcast comes out of the sum, so the divisions are per row and not per element.
  return -(summed_to(g * a, b.shape()) / b) / b;
}

/// In the result's shape, or already summed to the operand's.
Var binary_gradient(const Backward& node, bool first) {
  const Var& g = node.upstream();
  const auto a = [&] { return node.operand(0); };
  const auto b = [&] { return node.operand(1); };
  const auto to_winner = [&](const Var& first_wins) {
    return first ? where(first_wins, g, 0) : where(first_wins, 0, g);
  };
  switch (node.operation().prim) {
    case Prim::add: return g;
    case Prim::subtract: return first ? g : -summed_to(g, node.operand_shape(1));
    case Prim::multiply: return g * (first ? b() : a());
    case Prim::divide: return first ? g / b() : divisor_gradient(g, a(), b());
    case Prim::mod: return first ? g : -g * round((a() - a() % b()) / b());
    case Prim::fmod: return first ? g : -g * round((a() - fmod(a(), b())) / b());
    case Prim::hypot: return g * div_no_nan(first ? a() : b(), node.result());
    case Prim::pow:
      // At a ** 0 and 0 ** b the plain formulas give 0 times infinity.
      if (first) return g * b() * pow(a(), where(equal(a(), 0) & equal(b(), 0), 1, b() - 1));
      return g * node.result() * log(where(equal(a(), 0), 1, a()));
    case Prim::atan2: {
      // The sum of the squares could overflow or vanish. The origin, which has no angle, gets 0.
      const Var radius = hypot(a(), b());
      return g * div_no_nan(div_no_nan(first ? b() : -a(), radius), radius);
    }
    case Prim::maximum: return to_winner(a() > b());
    case Prim::minimum: return to_winner(a() < b());
    default: return {};
  }
}

Var select_gradient(const Backward& node, bool chosen) {
  return chosen ? where(node.operand(0), node.upstream(), 0) : where(node.operand(0), 0, node.upstream());
}

}  // namespace

Var elementwise_gradient(const Backward& node, int position) {
  Var gradient;
  switch (node.operand_count()) {
    case 1: gradient = unary_gradient(node); break;
    case 2: gradient = binary_gradient(node, position == 0); break;
    default: gradient = select_gradient(node, position == 1);
  }
  if (!gradient.defined()) return gradient;
  return cast(summed_to(gradient, node.operand_shape(position)), node.operand_dtype(position));
}

}  // namespace jute
