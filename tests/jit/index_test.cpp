#include "jit/ir/index.h"

#include <functional>
#include <random>

#include "jit/ir/points.h"
#include "tests/catch.h"

namespace jute {
namespace {

using Place = std::array<std::int64_t, 3>;

/// An Index beside the plain arithmetic that it should equal.
struct Sample {
  Index index;
  std::function<std::int64_t(const Place&)> reference;
};

std::int64_t floored(std::int64_t a, std::int64_t b) { return (a - (((a % b) + b) % b)) / b; }

Sample random_sample(std::mt19937& random, const Shape& extents, int depth) {
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  if (depth == 0) {
    const int axis = between(0, 2);
    return {Index::coordinate(axis, extents[axis]), [axis](const Place& at) { return at[axis]; }};
  }
  const Sample a = random_sample(random, extents, depth - 1);
  const auto f = a.reference;
  const std::int64_t c = std::array{2, 3, 4, 6, 8, 12}[between(0, 5)];
  const std::int64_t k = between(-7, 7);
  switch (between(0, 4)) {
    case 0: return {floor_div(a.index, c), [=](const Place& at) { return floored(f(at), c); }};
    case 1: return {floor_mod(a.index, c), [=](const Place& at) { return f(at) - (floored(f(at), c) * c); }};
    case 2: return {a.index * (k % 3) + k, [=](const Place& at) { return (f(at) * (k % 3)) + k; }};
    case 3: return {floor_div(a.index, c) * c + floor_mod(a.index, c), f};
    default: {
      const Sample b = random_sample(random, extents, between(0, depth - 1));
      return {a.index * c + b.index, [=, g = b.reference](const Place& at) { return (f(at) * c) + g(at); }};
    }
  }
}

TEST_CASE("simplified indices equal plain arithmetic and keep to their ranges", "[index]") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const Shape extents{6, 4, 3};
  for (int round = 0; round < 2000; ++round) {
    const Sample sample = random_sample(random, extents, 5);
    const Range range = sample.index.range();
    bool is_right = true;
    for (std::int64_t flat = 0; flat < extents.numel(); ++flat) {
      const Place at{flat / 12, flat / 3 % 4, flat % 3};
      const std::int64_t wanted = sample.reference(at);
      const Index got = sample.index.substitute([&](const Atom& atom) { return Index(at[atom.id]); });
      is_right &= got == wanted && range.low <= wanted && wanted <= range.high;
    }
    INFO(to_string(sample.index));
    REQUIRE(is_right);
  }
}

TEST_CASE("a chain of reshapes leaves no division in an address", "[index]") {
  const std::vector<Shape> shapes{{360}, {6, 60}, {4, 9, 10}, {2, 3, 1, 4, 15}, {45, 8}};
  for (const Shape& first : shapes) {
    for (const Shape& second : shapes) {
      for (const Shape& third : shapes) {
        const Point point = jit::reshaped(jit::reshaped(coordinates_of(first), first, second), second, third);
        CHECK(to_string(flatten(point, third)) == to_string(flatten(coordinates_of(first), first)));
      }
    }
  }
}

TEST_CASE("a range that overflows is unbounded", "[index]") {
  const Index huge = Index::coordinate(0, 1 << 30) * (std::int64_t{1} << 40);
  CHECK_FALSE(huge.range().bounded());
  CHECK(floor_mod(huge + 1, 7).range() == Range{0, 6});
}

}  // namespace
}  // namespace jute
