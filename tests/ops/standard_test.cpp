// The C++ API follows the Array API standard where jt.Var follows Jittor.
#include <complex>
#include <functional>
#include <vector>

#include "ops/jute.h"
#include "tests/catch.h"

namespace jute {
namespace {

using Floats = std::vector<float>;
using Complex64 = std::complex<float>;
using Vars = std::span<const Var>;
using enum Dtype;

TEST_CASE("a result with no axis left has no axes", "[ops]") {
  const Var x = array<float>({1, 2, 3, 4}, {2, 2}), v = array<float>({5, 6}), one = ones({});
  const std::vector<Subscript> corner{std::int64_t{1}, std::int64_t{0}}, by_var{full({}, 1, int32)};
  const std::pair<Var, float> cases[] = {
      {sum(x), 10},
      {max(v, {0}), 6},
      {argmax(x, {}).indices, 3},
      {getitem(x, corner), 3},
      {getitem(v, by_var), 6},
      {matmul(v, v), 61},
      {einsum("ii", {&x, 1}), 5},
      {linalg::det(x), -2},
      {unbind(v)[1], 6},
      {gather_nd(x, array<int>({0, 1})), 2},
      {squeeze(ones({1, 1})), 1},
      {where(one > 0, sqrt(one + 3), 0).detached(), 2},
      {sum(one) + prod(one) + softmax(one) + permute(one), 4},
      {setitem(one, std::vector<Subscript>{Ellipsis{}}, 7), 7},
      {mse_loss(v, v + 1), 1},
  };
  for (const auto& [result, value] : cases) {
    CAPTURE(value);
    CHECK(result.shape().empty());
    CHECK(to_vector<float>(result) == Floats{value});
  }
  CHECK((one + ones({1})).shape() == Shape{1});
  CHECK(to_vector<float>(stack(std::vector{sum(x), one})) == Floats{10, 1});
  CHECK(flatten(one).shape() == Shape{1});
  CHECK(getitem(v, std::vector<Subscript>{one > 0}).shape() == Shape{1, 2});
  CHECK(getitem(v, std::vector<Subscript>{one < 0}).shape() == Shape{0, 2});
}

TEST_CASE("a reshape between [] and [1] records nothing", "[ops]") {
  const Var total = sum(ones({5}));
  const auto recorded = stats().ops_recorded;
  CHECK(reshape(reshape(total, {1}), {}).shape().empty());
  CHECK(stats().ops_recorded == recorded);
}

TEST_CASE("a tensor without axes has a gradient without axes", "[ops]") {
  const Var t = full({}, 3), v = array<float>({1, 2});
  const std::vector<Subscript> first{std::int64_t{0}};
  const auto doubled = [](Vars /*in*/, Vars /*out*/, Vars upstream) {
    CHECK(upstream[0].shape().empty());
    return std::vector{upstream[0] * 2};
  };
  const Var slope = grad(sum(setitem(v, first, t * t) * t) + with_pullback({t}, {t * 2}, doubled)[0], t);
  CHECK(slope.shape().empty());
  CHECK(to_vector<float>(slope) == Floats{27 + 2 + 2});
  CHECK(to_vector<float>(grad(slope, t)) == Floats{18});
  CHECK(to_vector<float>(grad(getitem(v, first) * t, v)) == Floats{3, 0});
}

TEST_CASE("an operator that needs an axis refuses a tensor without one", "[ops]") {
  const Var t = ones({}), i = zeros({}, int32), v = ones({2}), m = ones({2, 2});
  const std::function<void()> calls[] = {
      [&] { matmul(t, v); },
      [&] { matmul(v, t); },
      [&] { linear(t, m); },
      [&] { nonzero(t); },
      [&] { searchsorted(t, v); },
      [&] { gather_nd(v, i); },
      [&] { multinomial(t, 1); },
      [&] { in_top_k(t, i, 1); },
      [&] { diag(t); },
      [&] { linalg::solve(m, t); },
      [&] { view_as_complex(t); },
      [&] { bitcast(t, uint8); },
      [&] { cross_entropy_loss(t, i); },
      [&] { all_gather(t); },
      [&] { stft(t, {.n_fft = 4}); },
  };
  for (const auto& call : calls) CHECK_THROWS_AS(call(), ValueError);
  CHECK_THROWS_WITH(cumsum(t), "cumsum: dim -1 is out of range for shape [], which has no axes");
  CHECK_THROWS_AS(concat(std::vector{t, t}), IndexError);
}

TEST_CASE("a result's dtype depends on its operands' dtypes alone", "[ops]") {
  const auto of = [](Dtype dtype) { return ones({2}, dtype); };
  const std::pair<Var, Dtype> cases[] = {
      {of(float16) * sum(of(float32)), float32},
      {of(int8) + ones({}, int32), int32},
      {of(uint8) + of(int8), int16},
      {of(uint32) + of(int32), int64},
      {of(float64) * of(complex64), complex128},
      {of(int8) + 1, int8},
      {of(float16) * 0.5, float16},
      {of(float32) * std::complex(0.0, 1.0), complex64},
      {of(complex64) * 0.5, complex64},
      {floor_divide(of(float32), 2), float32},
      {exp(of(float16)), float16},
      {pow(of(bfloat16), 3), bfloat16},
      {max(of(float16)), float16},
      {min(of(boolean)), boolean},
      {prod(of(float16)), float16},
      {sum(of(int8)), int32},
      {sum(of(uint8)), uint32},
      {cumsum(of(uint16)), uint32},
      {matmul(of(int8), of(uint8)), int16},
      {abs(of(complex128)), float64},
      {fft(of(float32)), complex64},
  };
  for (int row = 0; const auto& [result, dtype] : cases) {
    CAPTURE(row++);
    CHECK(result.dtype() == dtype);
  }
}

TEST_CASE("rounding, flipping and rolling are the standard's", "[ops]") {
  const Var x = array<float>({-7.5, 0.5, 1.5, 1e10}, {2, 2});
  CHECK(to_vector<float>(floor_divide(x, 2)) == Floats{-4, 0, 0, 5e9});
  CHECK(to_vector<float>(round(x)) == Floats{-8, 0, 2, 1e10});
  CHECK(to_vector<float>(flip(x)) == Floats{1e10, 1.5, 0.5, -7.5});
  CHECK(to_vector<float>(roll(x, {1})) == Floats{1e10, -7.5, 0.5, 1.5});
}

TEST_CASE("complex numbers go in and out as std::complex", "[ops]") {
  const Var z = array<Complex64>({{1, 2}, {3, -4}});
  CHECK(to_vector<Complex64>(z * conj(z) + Complex64(0, 1)) == std::vector<Complex64>{{5, 1}, {25, 1}});
  const Var total = sum(z), power = real(total * conj(total));
  CHECK(total.shape().empty());
  CHECK(to_vector<Complex64>(grad(power, total)) == std::vector<Complex64>{{8, -4}});
  CHECK(to_vector<Complex64>(setitem(total, std::vector<Subscript>{Ellipsis{}}, 7)) == std::vector<Complex64>{7});
  CHECK_THROWS_AS(to_vector<float>(z), TypeError);
}

}  // namespace
}  // namespace jute
