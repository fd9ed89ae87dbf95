#include "ops/core/special.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>
#include <utility>

#include "jit/ir/sizes.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "runtime/process/thread_pool.h"

namespace jute {
namespace {

Var of_float(Prim prim, const Var& x) {
  const Var real = cast(x, float_type(x.dtype()));
  return elementwise({}, prim, real.dtype(), {&real});
}

/// erfc for float32 x >= 0, with a relative error under 1e-6, and several times as fast as SLEEF. The polynomial is a
/// least-squares fit of (x + 2) exp(x²) erfc(x) in (x - 2) / (x + 2), up to where the result underflows.
Var erfc_of_positive(const Var& given) {
  constexpr double kUnderflows = 10.5;
  constexpr double kTerms[] = {-4.70648828e-05, -0.000527111695, -0.000722833459, 0.00304214745, 0.00643262013,
                               -0.0215028987,   -0.0364353302,   0.27947155,      -0.687160957,  1.02158271};
  const Var x = minimum(given, kUnderflows), inverse = reciprocal(x + 2), ratio = (x - 2) * inverse;
  Var fit = constant(0, x.dtype());
  for (const double term : kTerms) fit = fit * ratio + term;
  // exp would magnify the rounding of x², so x is split into a part whose square is exact and a small rest.
  const Var head = floor(x * 256) * (1.0 / 256);
  return fit * inverse * exp((head - x) * (head + x)) * exp(-sqr(head));
}

/// digamma for x >= 0. The recurrence ψ(x) = ψ(x + 1) - 1 / x moves x up to where the asymptotic series is accurate.
Var digamma_of_positive(const Var& x) {
  constexpr double kBernoulliTerms[] = {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760};
  const bool wide = x.dtype() == Dtype::float64;
  const int steps = wide ? 12 : 5;
  Var passed = reciprocal(x);
  for (int step = 1; step < steps; ++step) passed = passed + reciprocal(x + step);
  const Var far = x + steps, inverse = reciprocal(far), square = sqr(inverse);
  Var series = constant(0, x.dtype());
  for (int term = wide ? 5 : 2; term >= 0; --term) series = (series + kBernoulliTerms[term]) * square;
  return log(far) - inverse * 0.5 - series - passed;
}

/// Applies `function` to each pair of elements on the host, in float64. a and b have the same shape and dtype.
Var mapped_on_host(const Var& a, const Var& b, double (*function)(const double&, const double&)) {
  const auto run = [function](std::span<const Tensor> in, std::span<const Tensor> out) {
    constexpr std::int64_t kBlock = 1024;
    const std::int64_t count = out[0].shape.numel();
    parallel_for(ceil_div(count, kBlock), [&](std::int64_t block, int /*thread*/) {
      for (std::int64_t i = block * kBlock; i < std::min(count, (block + 1) * kBlock); ++i) {
        out[0].as<double>()[i] = function(in[0].as<double>()[i], in[1].as<double>()[i]);
      }
    });
  };
  return cast(on_host({cast(a, Dtype::float64), cast(b, Dtype::float64)}, {{Dtype::float64, a.shape()}}, run)[0],
              a.dtype());
}

std::vector<Var> igamma_pullback(std::span<const Var> in, std::span<const Var> /*out*/, std::span<const Var> upstream) {
  const Var &alpha = in[0], &x = in[1];
  const Var density = exp(where(equal(alpha, 1), 0, (alpha - 1) * log(x)) - x - lgamma(alpha));
  return {upstream[0] * mapped_on_host(alpha, x, Eigen::numext::igamma_der_a<double>), upstream[0] * density};
}

constexpr double kInfinity = std::numeric_limits<double>::infinity(), kNan = std::numeric_limits<double>::quiet_NaN();

/// exp(x²) erfc(x). Where erfc would underflow, its continued fraction needs only a few terms.
double scaled_erfc(const double& x) {
  if (x < 10) return std::exp(x * x) * std::erfc(x);
  double denominator = x;
  for (int term = 12; term > 0; --term) denominator = x + (0.5 * term / denominator);
  return std::numbers::inv_sqrtpi / denominator;
}

/// Hurwitz's zeta function. Eigen gives NaN at some of its poles.
double zeta(const double& s, const double& q) {
  return s >= 1 && q <= 0 && q == std::floor(q) ? kInfinity : Eigen::numext::zeta(s, q);
}

double polygamma(const double& n, const double& x) {
  if (n < 1 || n != std::floor(n)) return Eigen::numext::polygamma(n, x);
  return x == kInfinity ? 0 : (std::fmod(n, 2) == 1 ? 1 : -1) * std::tgamma(n + 1) * zeta(n + 1, x);
}

/// Chebyshev's polynomial U of a degree from -1. With the closed forms, the time is the same for every degree.
double second_kind(double degree, double x) {
  const double count = degree + 1, size = std::abs(x), sign = x < 0 && std::fmod(degree, 2) != 0 ? -1 : 1;
  if (degree < 1 || size == 1) return sign * count;
  if (size < 1) return sign * std::sin(count * std::acos(size)) / std::sin(std::acos(size));
  return sign * std::sinh(count * std::acosh(size)) / std::sinh(std::acosh(size));
}

/// Chebyshev's four kinds differ only in their polynomial of degree 1, which is slope * x + offset.
template <int slope, int offset>
double chebyshev(const double& x, const double& n) {
  const double degree = std::trunc(n);
  if (degree < 1) return degree == 0 ? 1 : 0;
  return (((slope * x) + offset) * second_kind(degree - 1, x)) - second_kind(degree - 2, x);
}

// Each gives the polynomial of degree k + 1 from the two before it.
double hermite_step(double x, double k, double last, double before) { return 2 * ((x * last) - (k * before)); }
double hermite_e_step(double x, double k, double last, double before) { return (x * last) - (k * before); }
double laguerre_step(double x, double k, double last, double before) {
  return ((((2 * k) + 1 - x) * last) - (k * before)) / (k + 1);
}
double legendre_step(double x, double k, double last, double before) {
  return ((((2 * k) + 1) * x * last) - (k * before)) / (k + 1);
}

template <double (*step)(double, double, double, double)>
double by_recurrence(const double& x, const double& n) {
  if (!(n > -1) || n == kInfinity) return 0;
  double before = 0, last = 1;
  for (std::int64_t k = 0; k + 1 <= n && !std::isnan(last); ++k) {
    before = std::exchange(last, step(x, static_cast<double>(k), last, before));
  }
  return last;
}

template <double (*function)(const double&)>
double of_first(const double& x, const double& /*unused*/) {
  return function(x);
}

/// A Bessel function of the second kind, which has no real value below 0.
template <double (*function)(const double&)>
double unless_negative(const double& x, const double& /*unused*/) {
  return x < 0 ? kNan : function(x);
}

struct SpecialFunction {
  std::string_view name;
  int arity;
  double (*function)(const double&, const double&);
};

constexpr SpecialFunction kSpecialFunctions[] = {
    {"i0", 1, of_first<Eigen::numext::bessel_i0<double>>},
    {"i0e", 1, of_first<Eigen::numext::bessel_i0e<double>>},
    {"i1", 1, of_first<Eigen::numext::bessel_i1<double>>},
    {"i1e", 1, of_first<Eigen::numext::bessel_i1e<double>>},
    {"j0", 1, of_first<Eigen::numext::bessel_j0<double>>},
    {"j1", 1, [](const double& x, const double&) { return (x < 0 ? -1 : 1) * Eigen::numext::bessel_j1(std::abs(x)); }},
    {"k0", 1, unless_negative<Eigen::numext::bessel_k0<double>>},
    {"k0e", 1, unless_negative<Eigen::numext::bessel_k0e<double>>},
    {"k1", 1, unless_negative<Eigen::numext::bessel_k1<double>>},
    {"k1e", 1, unless_negative<Eigen::numext::bessel_k1e<double>>},
    {"y0", 1, unless_negative<Eigen::numext::bessel_y0<double>>},
    {"y1", 1, unless_negative<Eigen::numext::bessel_y1<double>>},
    {"erfcx", 1, of_first<scaled_erfc>},
    {"ndtri", 1, [](const double& p, const double&) { return p >= 0 && p <= 1 ? Eigen::numext::ndtri(p) : kNan; }},
    {"gammaincc", 2, Eigen::numext::igammac<double>},
    {"polygamma", 2, polygamma},
    {"zeta", 2, zeta},
    {"chebyshev_t", 2, chebyshev<1, 0>},
    {"chebyshev_u", 2, chebyshev<2, 0>},
    {"chebyshev_v", 2, chebyshev<2, -1>},
    {"chebyshev_w", 2, chebyshev<2, 1>},
    {"hermite", 2, by_recurrence<hermite_step>},
    {"hermite_e", 2, by_recurrence<hermite_e_step>},
    {"laguerre", 2, by_recurrence<laguerre_step>},
    {"legendre", 2, by_recurrence<legendre_step>},
};

}  // namespace

Var erfc(const Var& x) {
  if (float_type(x.dtype()) == Dtype::float64) return of_float(Prim::erfc, x);
  const Var wide = cast(x, Dtype::float32), tail = erfc_of_positive(abs(wide));
  return cast(where(wide < 0, 2 - tail, tail), float_type(x.dtype()));
}

Var cbrt(const Var& x) { return of_float(Prim::cbrt, x); }
Var lgamma(const Var& x) { return of_float(Prim::lgamma, x); }

Var digamma(const Var& x) {
  using std::numbers::pi;
  const Var wide = cast(x, working_type(x.dtype())), negative = wide < 0;
  // ψ(x) = ψ(1 - x) - π / tan πx. The branch that is not taken must stay finite, or its gradient of 0 becomes NaN.
  const Var fraction = where(negative, wide - round_half_away(wide), 0.25);
  const Var reflection = where(equal(fraction, 0), std::numeric_limits<double>::quiet_NaN(), pi / tan(fraction * pi));
  return cast(digamma_of_positive(where(negative, 1 - wide, wide)) - where(negative, reflection, 0),
              float_type(x.dtype()));
}

Var igamma(const Operand& alpha, const Operand& x) {
  constexpr std::string_view kOp = "igamma";
  const Dtype dtype = float_type(promote(alpha, x));
  Var a = as_var(kOp, alpha, working_type(dtype)), b = as_var(kOp, x, working_type(dtype));
  const Shape shape = checked_broadcast(kOp, a.shape(), b.shape());
  a = node::broadcast(a, shape);
  b = node::broadcast(b, shape);
  return cast(with_pullback({a, b}, {mapped_on_host(a, b, Eigen::numext::igamma<double>)}, igamma_pullback)[0], dtype);
}

Var gamma_sample_slope(const Var& alpha, const Var& sample) {
  return mapped_on_host(alpha, sample, Eigen::numext::gamma_sample_der_alpha<double>);
}

Var special_function(std::string_view name, const Var& x, const Var& y) {
  const int arity = y.defined() ? 2 : 1;
  for (const SpecialFunction& row : kSpecialFunctions) {
    if (row.name != name || row.arity != arity) continue;
    const Var& second = y.defined() ? y : x;
    const Dtype dtype = float_type(promote(x.dtype(), second.dtype()));
    require_real(name, dtype);
    const Shape shape = checked_broadcast(name, x.shape(), second.shape());
    const auto operand = [&](const Var& given) { return node::broadcast(cast(given, dtype), shape); };
    return mapped_on_host(operand(x), operand(second), row.function).stopped();
  }
  refuse("special_function", "there is no function '{}' of {} operand{}", name, arity, arity == 1 ? "" : "s");
}

}  // namespace jute
