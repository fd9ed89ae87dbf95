#include "jit/plan/library_problem.h"

#include <fmt/ranges.h>

namespace jute::jit {
namespace {

// The structured bindings stop compiling when a struct gains a field, which its text must then have too.

std::string text_of(const MatmulProblem::Operand& operand) {
  const auto& [is_transposed, leading, batch_stride] = operand;
  return fmt::format("{} {} {}", is_transposed, leading, batch_stride);
}

std::string text_of(const MatmulProblem& matmul) {
  const auto& [batches, rows, columns, depth, left, right, adds_bias, has_floor] = matmul;
  return fmt::format("matmul {} {} {} {} {} {} {} {}", batches, rows, columns, depth, text_of(left), text_of(right),
                     adds_bias, has_floor);
}

std::string text_of(const ConvolutionProblem& layer) {
  const auto& [kind, axes, images, channels, outputs, groups, image, kernel, output, stride, padding, dilation] = layer;
  return fmt::format("convolution {} {} {} {} {} {} {}", static_cast<int>(kind), axes, images, channels, outputs,
                     groups, std::array{image, kernel, output, stride, padding, dilation});
}

std::string text_of(const AttentionProblem& layer) {
  const auto& [kind, batch, heads, queries, keys, depth, value_depth, query, key, value, upstream, scale, causal] =
      layer;
  return fmt::format("attention {} {} {} {} {}", static_cast<int>(kind),
                     std::array{batch, heads, queries, keys, depth, value_depth},
                     std::array{query, key, value, upstream}, scale, causal);
}

double multiply_adds_of(const MatmulProblem& matmul) {
  return static_cast<double>(matmul.batches * matmul.rows * matmul.columns) * static_cast<double>(matmul.depth);
}

double multiply_adds_of(const ConvolutionProblem& layer) {
  std::int64_t results = layer.images * layer.output_channels, terms = layer.channels / layer.groups;
  for (int axis = 0; axis < layer.axes; ++axis) {
    results *= layer.output[axis];
    terms *= layer.kernel[axis];
  }
  return static_cast<double>(results) * static_cast<double>(terms);
}

double multiply_adds_of(const AttentionProblem& layer) {
  const double scores =
      static_cast<double>(layer.batch * layer.heads * layer.queries) * static_cast<double>(layer.keys);
  return scores * static_cast<double>(layer.depth + layer.value_depth) * (layer.kind == Kind::attention ? 1 : 2.5);
}

}  // namespace

std::string to_string(const LibraryProblem& problem) {
  const auto& [dtype, allows_tf32, work] = problem;
  return fmt::format("{} {} {}", info_of(dtype).name, allows_tf32,
                     std::visit([](const auto& kind) { return text_of(kind); }, work));
}

double multiply_adds(const LibraryProblem& problem) {
  return std::visit([](const auto& kind) { return multiply_adds_of(kind); }, problem.work);
}

}  // namespace jute::jit
