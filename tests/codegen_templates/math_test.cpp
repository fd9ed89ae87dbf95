#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "tests/catch.h"
#include "tests/codegen_templates/prelude.h"

namespace jute::testing {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// Floats of every sign and exponent, more of them where the functions bend, and the special ones.
template <class T>
std::vector<T> samples(std::uint32_t count) {
  std::vector<T> x{0.0F, -0.0F, 1, -1, 88.7F, 88.8F, -103.9F, 89.3F, 1e-45F, 3.4e38F, kInfinity, -kInfinity, kNan};
  for (std::uint32_t i = 0; i < count; ++i) {
    x.push_back(std::bit_cast<float>(i * 2654435761U));
    x.push_back(static_cast<T>(((i + 0.37) * 10 / count) - 5));
    x.push_back(static_cast<T>(((i + 0.37) * 210 / count) - 105));
  }
  return x;
}

/// In units of the last place. A wrong infinity, NaN or sign of zero is infinitely wrong.
template <class T>
double error_of(T got, long double exact) {
  const T rounded = static_cast<T>(exact);
  if (std::isnan(rounded)) return std::isnan(got) ? 0 : kInfinity;
  if (std::isnan(got) || std::signbit(got) != std::signbit(rounded)) return kInfinity;
  if (std::isinf(rounded)) return got == rounded ? 0 : kInfinity;
  return static_cast<double>(std::abs(got - exact) /
                             (std::nextafter(std::abs(rounded), kInfinity) - std::abs(rounded)));
}

struct Function {
  std::string expression;
  long double (*exact)(long double x, long double y);
  double bound;
};

template <class T>
void check_errors(const std::vector<Function>& functions, const std::vector<T>& x, const jit::CpuTarget& target) {
  const std::vector<T> y(x.rbegin(), x.rend());
  std::vector<std::string> expressions;
  expressions.reserve(functions.size());
  for (const Function& function : functions) expressions.push_back(function.expression);
  const auto results = evaluate<T>(
      {"exp", "log", "tanh", "erf", "sigmoid", "wide", "sine", "hypot", "library", "pow", "rounding", "division"},
      expressions, x, y, target);
  for (std::size_t f = 0; f < functions.size(); ++f) {
    double worst = 0;
    std::size_t place = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double error = error_of(results[f][i], functions[f].exact(x[i], y[i]));
      if (error > worst) {
        worst = error;
        place = i;
      }
    }
    CAPTURE(expressions[f], target.lanes, x[place], y[place], results[f][place]);
    CHECK(worst <= functions[f].bound);
  }
}

#define UNARY(name, bound)                                                      \
  Function {                                                                    \
    #name "(x)", [](long double x, long double) { return std::name(x); }, bound \
  }
#define BINARY(name, bound)                                                             \
  Function {                                                                            \
    #name "(x, y)", [](long double x, long double y) { return std::name(x, y); }, bound \
  }

TEST_CASE("the inline float32 functions are within a few ULP everywhere", "[prelude]") {
  const Function sigmoid{"sigmoid(x < -87.0F ? F32(-87.0F) : x)",
                         [](long double x, long double) { return 1 / (1 + std::exp(x < -87 ? 87 : -x)); }, 3.5};
  for (const jit::CpuTarget& target : runnable_targets()) {
    check_errors({UNARY(exp, 2.5), UNARY(log, 2), UNARY(tanh, 3), UNARY(erf, 3), sigmoid}, samples<float>(10000),
                 target);
  }
}

TEST_CASE("the functions that are worked in float64 are within 1 ULP", "[prelude]") {
  const Function power{"pow(__builtin_elementwise_abs(x), y)",
                       [](long double x, long double y) { return std::pow(std::abs(x), y); }, 1};
  const Function whole{"pow(x, __builtin_elementwise_trunc(y))",
                       [](long double x, long double y) { return std::pow(x, std::trunc(y)); }, 1};
  const Function root{"pow(x, F32(0.3F))", [](long double x, long double) { return std::pow(x, 0.3F); }, 1};
  const Function of_zero{"pow(F32{}, x)", [](long double x, long double) { return std::pow(0.0L, x); }, 1};
  for (const jit::CpuTarget& target : runnable_targets()) {
    check_errors(
        {UNARY(sin, 1), UNARY(cos, 1), UNARY(tan, 1), UNARY(expm1, 1), UNARY(log1p, 1), UNARY(log2, 1), UNARY(log10, 1),
         UNARY(atan, 1), BINARY(atan2, 1), BINARY(fmod, 0), BINARY(hypot, 1), power, whole, root, of_zero},
        samples<float>(10000), target);
  }
}

TEST_CASE("the inline float64 functions are within 1 ULP", "[prelude]") {
  std::vector<double> x = samples<double>(10000);
  x.insert(x.end(), {709.78, 709.79, -708.5, -745.1, -745.2, 1e-310, 1e-160, 1e160, 1.7e308, 1048575.9, 1048576.1});
  for (int i = 0; i < 10000; ++i) x.insert(x.end(), {1 + ((i - 5000) * 1.1e-4), (i - 5000) * 0.1493});
  for (const jit::CpuTarget& target : runnable_targets()) {
    check_errors({UNARY(exp, 1), UNARY(log, 1), UNARY(sin, 1), UNARY(cos, 1), BINARY(hypot, 1)}, x, target);
  }
}

TEMPLATE_TEST_CASE("sine and cosine keep their digits next to their zeros", "[prelude]", float, double) {
  std::vector<TestType> x;
  for (int quarters = 1; quarters < 1'000'000; quarters += 1 + (quarters / 300)) {
    x.push_back(static_cast<TestType>(quarters * std::numbers::pi / 2));
  }
  for (const jit::CpuTarget& target : runnable_targets()) check_errors({UNARY(sin, 1), UNARY(cos, 1)}, x, target);
}

TEST_CASE("exp and sigmoid reach their limits exactly", "[prelude]") {
  const std::vector<float> x{-kInfinity, -1e9F, -110, 0, 100, kInfinity};
  const auto results = evaluate<float>({"sigmoid"}, {"exp(x)", "sigmoid(x)"}, x, x, runnable_targets().front());
  CHECK(results[0] == std::vector<float>{0, 0, 0, 1, kInfinity, kInfinity});
  CHECK(results[1] == std::vector<float>{0, 0, 0, 0.5, 1, 1});
}

TEMPLATE_TEST_CASE("library functions agree with the C library", "[prelude]", float, double) {
  const std::vector<Function> functions{
      UNARY(exp, 2.5), UNARY(log, 2),   UNARY(tanh, 3),   UNARY(erf, 3),     UNARY(expm1, 2),  UNARY(log1p, 2),
      UNARY(log2, 2),  UNARY(log10, 2), UNARY(sin, 2),    UNARY(cos, 2),     UNARY(tan, 2),    UNARY(asin, 2),
      UNARY(acos, 2),  UNARY(atan, 2),  UNARY(sinh, 2),   UNARY(cosh, 2),    UNARY(asinh, 2),  UNARY(acosh, 2),
      UNARY(atanh, 2), BINARY(pow, 2),  BINARY(atan2, 2), UNARY(floor, 0.5), UNARY(ceil, 0.5), UNARY(round, 0.5)};
  std::vector<TestType> x = samples<TestType>(300);
  x.insert(x.end(), {0.5, -0.5, 2.5, 0.49999997F, 8388609});
  for (const int lanes : {4, 16}) check_errors(functions, x, {jit::host_isa(), lanes});
}

TEMPLATE_TEST_CASE("erfinv undoes erf", "[prelude]", float, double) {
  constexpr TestType kEpsilon = std::numeric_limits<TestType>::epsilon();
  std::vector<TestType> x{1, -1, 1.5, 0, 1e-30F, 0.0099F, 0.0101F, 1 - (kEpsilon / 2), 0.9999F, -0.999999F};
  for (int i = -99; i < 100; i += 2) x.push_back(static_cast<TestType>(i) / 100);
  const auto y = evaluate<TestType>({"erfinv"}, {"erfinv(x)"}, x, x, runnable_targets().front()).front();
  CHECK((y[0] == kInfinity && y[1] == -kInfinity && std::isnan(y[2]) && y[3] == 0));
  for (std::size_t i = 4; i < x.size(); ++i) {
    // The true inverse lies within a few ULP if erf, which rises, passes x between those neighbours.
    const long double below = std::abs(y[i]) * (1 - (4.0L * kEpsilon));
    const long double above = std::abs(y[i]) * (1 + (4.0L * kEpsilon));
    const long double a = std::abs(x[i]);
    CAPTURE(x[i], y[i]);
    CHECK(std::signbit(x[i]) == std::signbit(y[i]));
    CHECK(
        (a < 0.5 ? std::erf(below) < a && a < std::erf(above) : std::erfc(above) < 1 - a && 1 - a < std::erfc(below)));
  }
}

TEST_CASE("philox gives the published answers", "[prelude]") {
  const Snippet philox({"random", "memory"},
                       "u64* p = (u64*)arguments[0];"
                       "store_one(p, philox(load_one(p), load_one(p + 1), load_one(p + 2)));",
                       runnable_targets().front());
  const auto draw = [&](std::array<std::uint64_t, 3> words) {
    philox(words.data());
    return words[0];
  };
  CHECK(draw({0, 0, 0}) == 0xE169C58D'6627E8D5);
  CHECK(draw({~0ULL, ~0ULL, ~0ULL}) == 0x41C83B0E'408F276D);
  CHECK(draw({0x85A308D3'243F6A88, 0x03707344'13198A2E, 0x299F31D0'A4093822}) == 0x94FDCCEB'D16CFE09);
}

/// The nearest value, ties to even, of a format with that many bits of significand and that range.
float rounded_to(double x, int digits, int min_exponent, double largest) {
  if (!std::isfinite(x) || x == 0) return static_cast<float>(x);
  const double step = std::ldexp(1.0, std::max(std::ilogb(x), min_exponent) - digits + 1);
  const double nearest = std::nearbyint(x / step) * step;
  return static_cast<float>(std::abs(nearest) > largest ? x * kInfinity : nearest);
}

TEMPLATE_TEST_CASE("16-bit floats round once, to nearest even", "[prelude]", float, double) {
  std::vector<TestType> x = samples<TestType>(1000);
  for (const double tie : {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-8, 1 + 0x3p-8, 65520.0, 0x1p-25, 0x3p-25, 0x1.FFp127}) {
    for (const double nudge : {1.0, -1.0, 1 + 0x1p-40, 1 - 0x1p-40}) x.push_back(static_cast<TestType>(tie * nudge));
  }
  for (const jit::CpuTarget& target : runnable_targets()) {
    const auto results = evaluate<float>({"half"}, {"round_float16(x)", "round_bfloat16(x)"}, x, x, target);
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (error_of(results[0][i], rounded_to(x[i], 11, -14, 65504)) != 0 ||
          error_of(results[1][i], rounded_to(x[i], 8, -126, 0x1.FEp127)) != 0) {
        FAIL(fmt::format("{} gave {} and {} at {} lanes", x[i], results[0][i], results[1][i], target.lanes));
      }
    }
    CHECK(results[0][2] == 1);
  }
}

}  // namespace
}  // namespace jute::testing
