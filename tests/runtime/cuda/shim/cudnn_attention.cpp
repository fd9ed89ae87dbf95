/// A stand-in for cuDNN's fused attention. Like the real one, it multiplies a hidden value by its weight of 0.
#include <cmath>
#include <numeric>
#include <optional>

#include "tests/runtime/cuda/shim/cudnn.h"

namespace shim::cudnn {
namespace {

using Vector = std::vector<double>;

/// A tensor [batch, head, row, column]. Here a head's number counts through the batch.
struct Heads {
  Tensor tensor;
  Numbers sizes, strides;

  std::int64_t start(std::int64_t head, std::int64_t row) const {
    return (head / sizes[1] * strides[0]) + (head % sizes[1] * strides[1]) + (row * strides[2]);
  }

  Vector get(std::int64_t head, std::int64_t row) const {
    Vector values(sizes[3]);
    for (std::int64_t i = 0; i < sizes[3]; ++i) values[i] = tensor.get(start(head, row) + (i * strides[3]));
    return values;
  }

  void set(std::int64_t head, std::int64_t row, const Vector& values) const {
    for (std::int64_t i = 0; i < sizes[3]; ++i) tensor.set(start(head, row) + (i * strides[3]), values.at(i));
  }

  /// The real kernels move 16 bytes at a time, and nothing checks that they can.
  bool is_readable() const {
    const bool is_half = tensor.type == Real::float16 || tensor.type == Real::bfloat16;
    return is_half && is_aligned(tensor.data, 16) && strides[3] == 1 && sizes[3] % 8 == 0 &&
           std::all_of(strides.begin(), strides.end() - 1, [](auto stride) { return stride > 0 && stride % 8 == 0; });
  }
};

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

void add(Vector& sums, double factor, const Vector& terms) {
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factor * terms[i];
}

struct Problem {
  Heads query, key, value, output, statistics, upstream, of_query, of_key, of_value;
  double scale;
  /// What replaces a score whose column is past its row.
  std::optional<double> hidden_score;

  std::int64_t heads() const { return query.sizes[0] * query.sizes[1]; }

  Vector scores(std::int64_t head, std::int64_t row) const {
    const Vector own = query.get(head, row);
    Vector all(key.sizes[2]);
    for (std::int64_t j = 0; j < key.sizes[2]; ++j) {
      all[j] = hidden_score && j > row ? *hidden_score : scale * dot(own, key.get(head, j));
    }
    return all;
  }

  void attend(std::int64_t head) const {
    for (std::int64_t i = 0; i < query.sizes[2]; ++i) {
      const Vector row = scores(head, i);
      const double largest = std::ranges::max(row);
      double total = 0;
      for (const double score : row) total += std::exp(score - largest);
      const double log_sum_exp = largest + std::log(total);
      Vector sums(output.sizes[3]);
      for (std::int64_t j = 0; j < key.sizes[2]; ++j) add(sums, std::exp(row[j] - log_sum_exp), value.get(head, j));
      output.set(head, i, sums);
      statistics.set(head, i, {log_sum_exp});
    }
  }

  void find_gradients(std::int64_t head) const {
    std::vector key_sums(key.sizes[2], Vector(key.sizes[3])), value_sums(key.sizes[2], Vector(value.sizes[3]));
    for (std::int64_t i = 0; i < query.sizes[2]; ++i) {
      const Vector row = scores(head, i), own = query.get(head, i), of_output = upstream.get(head, i);
      const double log_sum_exp = statistics.get(head, i)[0], mean = dot(of_output, output.get(head, i));
      Vector sums(own.size());
      for (std::int64_t j = 0; j < key.sizes[2]; ++j) {
        const double weight = std::exp(row[j] - log_sum_exp);
        const double of_product = scale * weight * (dot(of_output, value.get(head, j)) - mean);
        add(sums, of_product, key.get(head, j));
        add(key_sums[j], of_product, own);
        add(value_sums[j], weight, of_output);
      }
      of_query.set(head, i, sums);
    }
    for (std::int64_t j = 0; j < key.sizes[2]; ++j) {
      of_key.set(head, j, key_sums[j]);
      of_value.set(head, j, value_sums[j]);
    }
  }
};

}  // namespace

std::function<void()> attention_work(const Descriptor& operation, const Descriptor& binding) {
  const bool is_forward = operation.kind == kAttention;
  const auto either = [&](int forward, int back) { return is_forward ? forward : back; };
  bool is_right = true;
  const auto heads = [&](const Descriptor& tensor) {
    return Heads{{address_of(tensor, binding), real_of(tensor.number(kTensorDtype))},
                 tensor.attributes.at(kTensorSizes),
                 tensor.attributes.at(kTensorStrides)};
  };
  const auto operand = [&](int name) {
    Heads bound = heads(operation.part(name));
    is_right &= bound.is_readable();
    return bound;
  };
  // A number on the host is read at the call.
  const auto number = [&](const Descriptor& tensor) {
    is_right &= tensor.number(kTensorIsByValue) != 0;
    return heads(tensor).tensor.get(0);
  };

  Problem problem{.query = operand(either(kAttentionQuery, kAttentionBackQuery)),
                  .key = operand(either(kAttentionKey, kAttentionBackKey)),
                  .value = operand(either(kAttentionValue, kAttentionBackValue)),
                  .output = operand(either(kAttentionOutput, kAttentionBackOutput)),
                  .statistics = heads(is_forward ? operation.part(kAttentionSoftmax).part(kSoftmaxStatistics)
                                                 : operation.part(kAttentionBackStatistics)),
                  .scale = number(operation.part(either(kAttentionScale, kAttentionBackScale)))};
  if (!is_forward) {
    problem.upstream = operand(kAttentionBackUpstream);
    problem.of_query = operand(kAttentionBackToQuery);
    problem.of_key = operand(kAttentionBackToKey);
    problem.of_value = operand(kAttentionBackToValue);
  }
  if (const int name = either(kAttentionMask, kAttentionBackMask); operation.attributes.contains(name)) {
    const Descriptor& mask = operation.part(name).part(kGraphOperations);
    const auto is_linked = [&](int tensor, int id) {
      return mask.part(tensor).number(kTensorId) == operation.number(id);
    };
    problem.hidden_score = number(mask.part(kBandMaskFill));
    is_right &= mask.number(kBandMaskComparison) == kGreaterOrEqual &&
                is_linked(kBandMaskInput, either(kAttentionMaskInput, kAttentionBackMaskInput)) &&
                is_linked(kBandMaskOutput, either(kAttentionMaskOutput, kAttentionBackMaskOutput));
  }
  if (!is_right) return {};
  trace("attend{}", is_forward ? "" : " back");
  return [=] {
    for (std::int64_t head = 0; head < problem.heads(); ++head) {
      is_forward ? problem.attend(head) : problem.find_gradients(head);
    }
  };
}

}  // namespace shim::cudnn
