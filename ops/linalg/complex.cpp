#include "ops/linalg/complex.h"

#include <array>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/linalg/matmul.h"
#include "ops/shape/join.h"

namespace jute {
namespace {

/// Extends `times`, a bilinear function of real operands, to complex ones.
Complex product(const Complex& a, const Complex& b, Var (*times)(const Var&, const Var&)) {
  if (!b.is_complex()) return a.map([&](const Var& part) { return times(part, b.real); });
  if (!a.is_complex()) return b.map([&](const Var& part) { return times(a.real, part); });
  return {times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real)};
}

/// The larger part's magnitude, or 1 for 0. Dividing by it keeps squares from overflowing.
Var scale_of(const Complex& z) {
  const Var larger = maximum(abs(z.real), abs(z.imag)).stopped();
  return where(logical_and(larger > 0, isfinite(larger)), larger, 1);
}

}  // namespace

Complex view_as_complex(const Var& packed) {
  if (packed.shape().back() != 2) {
    refuse("view_as_complex", "shape {} should end in 2, for the real and the imaginary part",
           to_string(packed.shape()));
  }
  const std::vector<Var> parts = unbind(packed, -1);
  return {parts[0], parts[1]};
}

Var view_as_real(const Complex& z) {
  const Var imag = z.is_complex() ? z.imag : constant(0, z.real.dtype());
  const Shape shape = checked_broadcast("view_as_real", z.real.shape(), imag.shape());
  return stack(std::array{node::broadcast(z.real, shape), node::broadcast(imag, shape)}, -1);
}

Complex polar(const Var& abs, const Var& angle) { return {abs * cos(angle), abs * sin(angle)}; }

Complex conj(const Complex& z) { return {z.real, z.is_complex() ? -z.imag : Var()}; }

Complex exp(const Complex& z) { return z.is_complex() ? polar(exp(z.real), z.imag) : Complex{exp(z.real)}; }

Var abs(const Complex& z) {
  if (!z.is_complex()) return abs(z.real);
  const Var scale = scale_of(z);
  const Var squared = sqr(z.real / scale) + sqr(z.imag / scale);
  // The square root's derivative is infinite at 0, so the gradient there is taken to be 0.
  const Var is_zero = equal(squared, 0);
  return where(is_zero, 0, scale * sqrt(where(is_zero, 1, squared)));
}

Complex operator-(const Complex& z) { return z.map(negative); }

Complex operator+(const Complex& a, const Complex& b) {
  if (a.is_complex() && b.is_complex()) return {a.real + b.real, a.imag + b.imag};
  const Var real = a.real + b.real;
  const Var& imag = a.is_complex() ? a.imag : b.imag;
  return {real, imag.defined() ? node::broadcast(cast(imag, real.dtype()), real.shape()) : Var()};
}

Complex operator-(const Complex& a, const Complex& b) { return a + -b; }

Complex operator*(const Complex& a, const Complex& b) {
  return product(a, b, [](const Var& x, const Var& y) { return x * y; });
}

Complex operator/(const Complex& a, const Complex& b) {
  if (!b.is_complex()) return a.map([&](const Var& part) { return part / b.real; });
  const Complex scale{scale_of(b)};
  const Complex unit = b / scale;
  return (a / scale) * conj(unit) / Complex{sqr(unit.real) + sqr(unit.imag)};
}

Complex matmul(const Complex& a, const Complex& b) { return product(a, b, matmul); }

}  // namespace jute
