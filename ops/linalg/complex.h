/// Complex tensors, as pairs of Vars. Their arithmetic is made of real operators, so it fuses and has gradients.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// If `imag` is undefined the tensor is real, and costs no more than a Var. So one formula serves both kinds.
struct Complex {
  Var real;
  Var imag = {};

  bool defined() const { return real.defined(); }
  bool is_complex() const { return imag.defined(); }

  /// Applies a linear function to each part.
  template <class Function>
  Complex map(const Function& linear) const {
    return {linear(real), is_complex() ? linear(imag) : Var()};
  }
};

/// Convert between a Complex and one Var whose last axis, of size 2, holds the real and the imaginary part.
Complex view_as_complex(const Var& packed);
Var view_as_real(const Complex& z);

Complex polar(const Var& abs, const Var& angle);
Complex conj(const Complex& z);
Complex exp(const Complex& z);
Var abs(const Complex& z);

Complex operator-(const Complex& z);
Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Complex& b);
Complex matmul(const Complex& a, const Complex& b);

}  // namespace jute
