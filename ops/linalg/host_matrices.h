/// Moves the matrices of a batch between the host's tensors and Eigen's column-major matrices.
#pragma once

#include <fmt/core.h>

#include <Eigen/Core>
#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "jit/ir/error.h"
#include "runtime/device/tensor.h"

namespace jute::linalg::routines {

template <class Number>
using Matrix = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic>;
using Complex128 = std::complex<double>;

inline bool is_complex(const Tensor& matrices) { return matrices.shape.rank() == 4; }

/// Calls `visit` with the elements of item `number` of the batch, as floats or doubles.
void with_item(const Tensor& tensor, std::int64_t number, const auto& visit) {
  const std::int64_t first = number * tensor.shape.stride(0);
  tensor.dtype == Dtype::float32 ? visit(tensor.as<float>() + first) : visit(tensor.as<double>() + first);
}

/// Copies matrix `number` of the batch into `matrix`. A real tensor may be loaded into a complex matrix.
template <class Number>
void load(const Tensor& tensor, std::int64_t number, Matrix<Number>& matrix) {
  matrix.resize(tensor.shape[1], tensor.shape[2]);
  with_item(tensor, number, [&](const auto* next) {
    for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
      for (Eigen::Index column = 0; column < matrix.cols(); ++column) {
        matrix(row, column) = *next++;
        if constexpr (std::is_same_v<Number, Complex128>) matrix(row, column).imag(is_complex(tensor) ? *next++ : 0);
      }
    }
  });
}

/// Copies `matrix` into item `number` of the batch.
template <class Expression>
void store(const Expression& matrix, const Tensor& tensor, std::int64_t number) {
  with_item(tensor, number, [&](auto* next) {
    for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
      for (Eigen::Index column = 0; column < matrix.cols(); ++column) {
        *next++ = std::real(matrix(row, column));
        if constexpr (std::is_same_v<typename Expression::Scalar, Complex128>) *next++ = std::imag(matrix(row, column));
      }
    }
  });
}

/// Throws a ValueError that names matrix `number`, followed by `fault`.
[[noreturn]] inline void refuse_matrix(const Tensor& matrices, std::int64_t number, std::string_view fault) {
  throw ValueError(matrices.shape[0] == 1 ? fmt::format("the matrix {}", fault)
                                          : fmt::format("matrix {} of the batch {}", number, fault));
}

}  // namespace jute::linalg::routines
