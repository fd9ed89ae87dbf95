/// What a Plan asks of cuBLASLt and cuDNN, in terms that need none of their headers. Sizes and strides count elements.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <variant>

#include "jit/ir/operation.h"

namespace jute::jit {

/// A batch of row-major products, whose result is dense.
///
/// The LibraryCall's words are left, right and result; then the bias, if it adds one; then the bits of the floor, if it
/// has one. The floor is the scalar in maximum(result, floor). The library takes only a floor of 0, which is ReLU. No
/// Plan knows a scalar's value, so that is checked at each launch.
struct MatmulProblem {
  struct Operand {
    /// Whether each column is dense, and not each row.
    bool is_transposed;
    /// `leading` is the step from one dense row or column to the next, and is at least its length.
    std::int64_t leading, batch_stride;

    auto operator<=>(const Operand&) const = default;
  };

  std::int64_t batches, rows, columns, depth;
  Operand left, right;
  bool adds_bias = false, has_floor = false;

  auto operator<=>(const MatmulProblem&) const = default;
};

/// One of the three convolution kinds, over dense tensors with channels last. The words are the addresses of image,
/// weight and output: `kind` says which of them is the result.
struct ConvolutionProblem {
  using Sizes = std::array<std::int64_t, 3>;

  Kind kind;
  int axes;
  std::int64_t images, channels, output_channels, groups;
  Sizes image, kernel, output, stride, padding, dilation;

  auto operator<=>(const ConvolutionProblem&) const = default;
};

/// Attention or its gradient, in 16 bits and with no mask but the causal one.
///
/// The words are the addresses of query, key, value, output and statistics. The gradient's go on with upstream, and the
/// gradients of query, key and value. The statistics are each query's log-sum-exp, in float32.
struct AttentionProblem {
  /// Of batch, head and row, each of which is dense. An axis of size 1 has 0. A tensor with no Strides is dense.
  using Strides = std::array<std::int64_t, 3>;

  Kind kind;
  std::int64_t batch, heads, queries, keys, depth, value_depth;
  Strides query, key, value, upstream;
  /// Positive and finite.
  float scale;
  bool causal;

  auto operator<=>(const AttentionProblem&) const = default;
};

struct LibraryProblem {
  Dtype dtype;
  /// Whether float32 operands may be rounded to TF32.
  bool allows_tf32;
  std::variant<MatmulProblem, ConvolutionProblem, AttentionProblem> work;

  auto operator<=>(const LibraryProblem&) const = default;
};

/// Returns a text that no other problem has.
std::string to_string(const LibraryProblem& problem);

double multiply_adds(const LibraryProblem& problem);

}  // namespace jute::jit
