#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/catch.h"
#include "tests/codegen_templates/heavy.h"

namespace jute::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kScale = 0.7;

enum class Mask : std::uint8_t { none, causal, of_keys, of_pairs };

struct Case {
  Int batches, heads, queries, keys, depth, value_depth;
};

/// Operands as a transformer has them, with the heads side by side in each row.
struct Problem {
  Problem(const Case& c, Mask kind, Dtype dtype)
      : c(c),
        kind(kind),
        query(Array(dtype, {c.batches, c.heads, c.queries, c.depth}, {0, 2, 1, 3}).randomize()),
        key(Array(dtype, {c.batches, c.heads, c.keys, c.depth}, {0, 2, 1, 3}, 1).randomize()),
        value(Array(dtype, {c.batches, c.heads, c.keys, c.value_depth}).randomize()),
        upstream(Array(dtype, {c.batches, c.heads, c.queries, c.value_depth}, {0, 2, 1, 3}).randomize()),
        mask(dtype, {c.batches, c.heads, c.queries, c.keys},
             kind == Mask::of_pairs ? std::vector{2, 3} : std::vector{0, 3}) {
    std::vector<double> bias = mask.randomize().values();
    for (Int i = 0; i < std::ssize(bias); ++i) {
      // The second query sees nothing, and the third nothing in its first block of keys.
      const Int row = kind == Mask::of_pairs ? i / c.keys % c.queries : 0;
      if (bias[i] < -0.5 || row == 1 || (row == 2 && i % c.keys < 100)) bias[i] = -kInfinity;
      if (!has_mask()) bias[i] = 0;
    }
    mask.assign(bias);
  }

  bool has_mask() const { return kind == Mask::of_keys || kind == Mask::of_pairs; }

  std::vector<double> run(Kind node, std::vector<Array> operands, Int results, const jit::CpuTarget& target,
                          int threads) const {
    if (has_mask()) operands.push_back(mask);
    return run_heavy({.kind = node, .detail = std::make_shared<Detail>(Attention{kScale, kind == Mask::causal})},
                     operands, {query.dtype(), {results}}, target, threads);
  }

  Case c;
  Mask kind;
  Array query, key, value, upstream, mask;
};

struct Expected {
  std::vector<double> output, statistics, query, key, value;
};

double dot(const double* a, const double* b, Int count) {
  double sum = 0;
  for (Int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void add_scaled(double* to, double factor, const double* from, Int count) {
  for (Int i = 0; i < count; ++i) to[i] += factor * from[i];
}

Expected by_definition(const Problem& p) {
  const auto [batches, heads, queries, keys, depth, value_depth] = p.c;
  const std::vector<double> q = p.query.values();
  const std::vector<double> k = p.key.values();
  const std::vector<double> v = p.value.values();
  const std::vector<double> u = p.upstream.values();
  const std::vector<double> bias = p.mask.values();
  Expected e{std::vector<double>(u.size()),
             {},
             std::vector<double>(q.size()),
             std::vector<double>(k.size()),
             std::vector<double>(v.size())};
  for (Int row = 0; row < batches * heads * queries; ++row) {
    const Int first = row / queries * keys;
    std::vector<double> weights(p.kind == Mask::causal ? std::min(keys, (row % queries) + 1) : keys);
    for (Int j = 0; j < std::ssize(weights); ++j) {
      weights[j] = (kScale * dot(&q[row * depth], &k[(first + j) * depth], depth)) + bias[(row * keys) + j];
    }
    const double largest = std::ranges::max(weights), shift = largest == -kInfinity ? 0 : largest;
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - shift);
    e.statistics.insert(e.statistics.end(), {shift, total == 0 ? 0 : 1 / total});
    if (total == 0) continue;
    const double* const upstream = &u[row * value_depth];
    double* const output = &e.output[row * value_depth];
    for (Int j = 0; j < std::ssize(weights); ++j) {
      add_scaled(output, weights[j] /= total, &v[(first + j) * value_depth], value_depth);
    }
    const double mean = dot(upstream, output, value_depth);
    for (Int j = 0; j < std::ssize(weights); ++j) {
      const double slope = kScale * weights[j] * (dot(upstream, &v[(first + j) * value_depth], value_depth) - mean);
      add_scaled(&e.query[row * depth], slope, &k[(first + j) * depth], depth);
      add_scaled(&e.key[(first + j) * depth], slope, &q[row * depth], depth);
      add_scaled(&e.value[(first + j) * value_depth], weights[j], upstream, value_depth);
    }
  }
  return e;
}

std::vector<double> joined(std::initializer_list<std::vector<double>> parts) {
  std::vector<double> all;
  for (const std::vector<double>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

TEST_CASE("attention and its gradients follow the definition, with the same bits on any number of threads",
          "[attention]") {
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::float64);
  const Mask kind = GENERATE(Mask::none, Mask::causal, Mask::of_keys, Mask::of_pairs);
  for (const Case& c : std::vector<Case>{{1, 1, 1, 1, 1, 1},
                                         {2, 3, 3, 21, 16, 9},
                                         {1, 1, 1, 1100, 10, 8},
                                         {2, 2, 19, 5, 5, 33},
                                         {1, 2, 37, 200, 8, 3},
                                         {1, 1, 131, 131, 17, 16}}) {
    const Problem p(c, kind, dtype);
    const Expected expected = by_definition(p);
    const std::vector<double> forward = joined({expected.output, expected.statistics});
    const std::vector<double> backward = joined({expected.query, expected.key, expected.value});
    Array output(dtype, p.upstream.shape());
    Array statistics(dtype, {c.batches, c.heads, c.queries, 2});
    output.assign(expected.output);
    statistics.assign(expected.statistics);
    for (const jit::CpuTarget& target : targets_for(dtype)) {
      CAPTURE(name_of(dtype), kind, c.queries, c.keys, target.lanes);
      const auto gradients = [&](int threads) {
        return p.run(Kind::attention_gradient, {p.query, p.key, p.value, output, statistics, p.upstream},
                     std::ssize(backward), target, threads);
      };
      CHECK(relative_error(p.run(Kind::attention, {p.query, p.key, p.value}, std::ssize(forward), target, 2),
                           forward) <= tolerance_of(dtype));
      const std::vector<double> alone = gradients(1);
      CHECK(relative_error(alone, backward) <= tolerance_of(dtype));
      CHECK((gradients(64) == alone));
    }
  }
}

TEST_CASE("attention to huge scores stays finite", "[attention]") {
  for (const Int queries : {1, 20}) {
    Problem p({1, 1, queries, 200, 1, 1}, Mask::none, Dtype::float32);
    std::vector<double> ramp(200);
    std::ranges::generate(ramp, [next = 0.0]() mutable { return next += 1000; });
    p.query.assign(std::vector<double>(queries, 1));
    p.key.assign(ramp);
    const auto got = p.run(Kind::attention, {p.query, p.key, p.value}, 3 * queries, runnable_targets().front(), 1);
    CHECK(got.front() == p.value.values().back());
    CHECK(got[queries] == Approx(kScale * ramp.back()));
    CHECK(got.back() == 1);
  }
}

}  // namespace
}  // namespace jute::testing
