/// What operators take besides Vars: numbers, and short lists of integers.
#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "runtime/graph/var.h"

namespace jute {

/// Axes, or sizes for each axis, as the user gave them: negative axes count from the end.
using Dims = SmallVector<std::int64_t, 5>;

/// A type such as std::complex, whose header is slow to compile.
template <class T>
concept ComplexType = std::floating_point<decltype(std::declval<T>().imag())>;

/// A C++ or Python number, held without loss. In an operator it takes its dtype from the Var beside it.
class Scalar {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Scalar(std::same_as<bool> auto value) : dtype_(Dtype::boolean), integer_(value) {}
  Scalar(std::signed_integral auto value) : dtype_(Dtype::int64), integer_(value) {}
  template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>)
  Scalar(T value) : dtype_(Dtype::int64), integer_(static_cast<std::int64_t>(value)) {
    if (integer_ < 0) dtype_ = Dtype::uint64;
  }
  Scalar(std::floating_point auto value) : dtype_(Dtype::float64), real_(value) {}
  Scalar(ComplexType auto value) : dtype_(Dtype::complex128), real_(value.real()), imag_(value.imag()) {}
  // NOLINTEND(google-explicit-constructor)

  /// A float that a traced function is given anew at each call, as its number `index` (runtime/graph/tape.h). An
  /// operator may pass it on to `constant`. One that looks at it ties the trace to this value.
  static Scalar varying(double value, int index) {
    Scalar number = value;
    number.varying_index_ = index;
    return number;
  }
  bool is_varying() const { return varying_index_ >= 0; }
  /// Records a varying number in a float dtype.
  Var as_varying(Dtype dtype, const Shape& shape) const;

  /// bool, int64, float64 or complex128, or uint64 for an integer above int64's range.
  Dtype dtype() const { return dtype_; }
  Scalar real() const { return dtype_ == Dtype::complex128 ? Scalar(real_) : *this; }
  double imag() const { return imag_; }
  /// Throws TypeError for a complex number, as `bits_as` does.
  double to_double() const {
    if (varying_index_ >= 0) pin();
    if (dtype_ == Dtype::float64) return real_;
    if (dtype_ == Dtype::complex128) refuse_complex();
    if (dtype_ == Dtype::uint64) return static_cast<double>(static_cast<std::uint64_t>(integer_));
    return static_cast<double>(integer_);
  }

  /// Whether `dtype` holds the number without wrapping. Rounding does not count: any number fits a float dtype.
  bool fits(Dtype dtype) const;
  /// Returns the number's bits as an element of `dtype`. In an integer dtype, an integer wraps and a float saturates.
  std::int64_t bits_as(Dtype dtype) const;

 private:
  [[noreturn]] static void refuse_complex();
  void pin() const;

  Dtype dtype_;
  int varying_index_ = -1;
  std::int64_t integer_ = 0;
  double real_ = 0, imag_ = 0;
};

/// A Var or a number. Like a string_view it does not own its Var, so use it only as a parameter.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(const Var& var) : var_(&var) {}
  Operand(Scalar number) : number_(number) {}
  template <class T>
    requires std::integral<T> || std::floating_point<T> || ComplexType<T>
  Operand(T number) : number_(number) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_number() const { return var_ == nullptr; }
  const Var& var() const { return *var_; }
  const Scalar& number() const { return number_; }

 private:
  const Var* var_ = nullptr;
  Scalar number_ = 0;
};

/// Whether reduced axes stay, with size 1.
enum class KeepDims : bool { no, yes };

/// The result of a sort or a search: the chosen values, and their indices in the input.
struct Found {
  Var values;
  Var indices;
};

}  // namespace jute
