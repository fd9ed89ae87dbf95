#include <cmath>
#include <limits>
#include <utility>

#include "tests/catch.h"
#include "tests/codegen_templates/prelude.h"

namespace jute::testing {
namespace {

__extension__ using Wide = __int128;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Every pair of `values`.
template <class T>
std::pair<std::vector<T>, std::vector<T>> pairs_of(const std::vector<T>& values) {
  std::pair<std::vector<T>, std::vector<T>> pairs;
  for (const T x : values) {
    pairs.first.insert(pairs.first.end(), values.size(), x);
    pairs.second.insert(pairs.second.end(), values.begin(), values.end());
  }
  return pairs;
}

Wide floor_quotient(Wide a, Wide b) { return b == 0 ? 0 : (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Wide power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  if (exponent < 0) return exponent % 2 == 0 ? 1 : base;
  if (exponent == 0) return 1;
  const auto root = static_cast<std::uint64_t>(power(base, exponent / 2));
  return root * root * (exponent % 2 == 0 ? 1 : static_cast<std::uint64_t>(base));
}

TEMPLATE_TEST_CASE("integer arithmetic is defined for every pair", "[prelude]", std::int8_t, std::uint8_t, std::int16_t,
                   std::uint16_t, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t) {
  using T = TestType;
  constexpr int kBits = 8 * sizeof(T);
  constexpr T kMax = std::numeric_limits<T>::max();
  std::vector<T> values{std::numeric_limits<T>::min(), kMax, kMax - 1, kMax / 2, kBits, kBits - 1};
  for (const int small : {0, 1, 2, 3, 7, 100, -1, -2, -7, -100}) values.push_back(static_cast<T>(small));
  const auto [x, y] = pairs_of(values);
  const std::vector<std::string> expressions{
      "floor_divide(x, y)", "mod(x, y)", "pow(x, y)",     "left_shift(x, y)",
      "right_shift(x, y)",  "abs(x)",    "maximum(x, y)", "select(mask(x < y), x, y)"};
  const auto results =
      evaluate<T>({"division", "pow", "shift", "arithmetic"}, expressions, x, y, runnable_targets()[0]);

  std::vector<std::vector<T>> expected(expressions.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Wide a{x[i]};
    const Wide b{y[i]};
    const int count = b < 0 || b > kBits ? kBits : static_cast<int>(b);
    const std::array<Wide, 8> row{floor_quotient(a, b), b == 0 ? 0 : a - (floor_quotient(a, b) * b),
                                  power(a, b),          a << count,
                                  a >> count,           a < 0 ? -a : a,
                                  std::max(a, b),       std::min(a, b)};
    for (std::size_t e = 0; e < row.size(); ++e) expected[e].push_back(static_cast<T>(row[e]));
  }
  for (std::size_t e = 0; e < expressions.size(); ++e) {
    CAPTURE(expressions[e]);
    CHECK(results[e] == expected[e]);
  }
}

TEMPLATE_TEST_CASE("float division and extremes follow NumPy", "[prelude]", float, double) {
  struct Case {
    double x, y, quotient, rest, larger, smaller;
  };
  const std::vector<Case> cases{
      {7.5, 2, 3, 1.5, 7.5, 2},
      {-7.5, 2, -4, 0.5, 2, -7.5},
      {7.5, -2, -4, -0.5, 7.5, -2},
      {-6, -2, 3, -0.0, -2, -6},
      {-0.0, 2, -0.0, 0, 2, -0.0},
      {1, TestType{1} / 10, 9, std::fmod(TestType{1}, TestType{1} / 10), 1, TestType{1} / 10},
      {1, 0, kInfinity, kNan, 1, 0},
      {3, kInfinity, 0, 3, kInfinity, 3},
      {-3, kInfinity, -1, kInfinity, kInfinity, -3},
      {kInfinity, 3, kNan, kNan, kInfinity, 3},
      {kNan, 1, kNan, kNan, kNan, kNan},
      {1, kNan, kNan, kNan, kNan, kNan},
      {0x1p100, 0x1p-100, 0x1p200, 0, 0x1p100, 0x1p-100},
  };
  std::vector<TestType> x;
  std::vector<TestType> y;
  for (const Case& c : cases) {
    x.push_back(static_cast<TestType>(c.x));
    y.push_back(static_cast<TestType>(c.y));
  }
  const auto results = evaluate<TestType>({"division", "arithmetic"},
                                          {"floor_divide(x, y)", "mod(x, y)", "maximum(x, y)", "minimum(x, y)"}, x, y,
                                          runnable_targets()[0]);
  const auto text = [](double value) {
    return std::isnan(value) ? "nan" : fmt::format("{}", static_cast<TestType>(value));
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(x[i], y[i]);
    CHECK(text(results[0][i]) == text(cases[i].quotient));
    CHECK(text(results[1][i]) == text(cases[i].rest));
    CHECK(text(results[2][i]) == text(cases[i].larger));
    CHECK(text(results[3][i]) == text(cases[i].smaller));
  }
}

TEMPLATE_TEST_CASE("floats become integers by cutting and saturating", "[prelude]", float, double) {
  const std::vector<TestType> x{2.9F, -2.9F, 300, 3e9F, 1e30F, -1e30F, static_cast<TestType>(kNan)};
  constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
  using Row = std::vector<std::int64_t>;
  for (const jit::CpuTarget& target : runnable_targets()) {
    const auto results = evaluate<std::int64_t>(
        {"convert"},
        {"convert<I64>(convert<U8>(x))", "convert<I64>(convert<I32>(x))", "convert<I64>(convert<U32>(x))",
         "convert<I64>(x)", "convert<I64>(convert<U64>(x))", "from_bool<I64>(mask(x > 0))"},
        x, x, target);
    CHECK(results[0] == Row{2, 254, 44, 255, 255, 0, 0});
    CHECK(results[1] == Row{2, -2, 300, 2147483647, 2147483647, -2147483648, 0});
    CHECK(results[2] == Row{2, 0, 300, 3000000000, 4294967295, 0, 0});
    CHECK(results[3] == Row{2, -2, 300, 3000000000, kMax, -kMax - 1, 0});
    CHECK(results[4] == Row{2, 0, 300, 3000000000, -1, 0, 0});
    CHECK(results[5] == Row{1, 0, 1, 1, 1, 0, 0});
  }
}

TEMPLATE_TEST_CASE("checked_index wraps, and reports only live lanes", "[prelude]", std::int32_t, std::int64_t) {
  const Snippet check(
      {"checked_index", "memory"},
      fmt::format("auto* p = ({0}*)arguments[0];"
                  "store(p, checked_index(load(p), from_word<Vector<{0}>>(5), first_lanes(arguments[1]),"
                  "                       (Fault*)arguments[2], 1));",
                  kernel_type<TestType>()),
      {jit::host_isa(), 8});
  for (const int live : {4, 5}) {
    std::vector<TestType> indices{0, 4, -1, -5, -6, 5, 1000, 2};
    std::array<abi::Fault, 2> faults{};
    check(indices.data(), live, faults.data());
    CHECK(indices == std::vector<TestType>{0, 4, 4, 0, 0, 0, 0, 2});
    CHECK(faults[0].raised == 0);
    CHECK(faults[1].raised == live - 4);
    CHECK(faults[1].index == (live == 4 ? 0 : -6));
    CHECK(faults[1].size == (live == 4 ? 0 : 5));
  }
}

}  // namespace
}  // namespace jute::testing
