/// <jute/jute.h> offers every operator, so this file includes no other header of jute's.
#include <span>
#include <vector>

#include "ops/jute.h"
#include "tests/catch.h"

namespace jute {
namespace {

using Floats = std::vector<float>;
using Vars = std::span<const Var>;

TEST_CASE("the public header offers the scans", "[ops]") {
  const Var x = array<float>({2, 1, 3});
  CHECK(to_vector<float>(cumsum(x)) == Floats{2, 3, 6});
  CHECK(to_vector<float>(cummax(x).values) == Floats{2, 2, 3});
  CHECK(to_vector<int>(cummin(x).indices) == std::vector{0, 1, 1});
}

TEST_CASE("the public header offers the collectives, which see one rank in a lone process", "[ops]") {
  const Var x = array<float>({1, 2});
  CHECK(to_vector<float>(all_reduce(x, "mean")) == Floats{1, 2});
  CHECK(to_vector<float>(all_gather(x)) == Floats{1, 2});
  CHECK_THROWS_AS(broadcast_from_rank(x, 1), ValueError);
}

TEST_CASE("the public header offers host functions with gradients", "[ops]") {
  const Var x = array<float>({1, 2});
  const auto triple = [](std::span<const Tensor> in, std::span<const Tensor> out) {
    for (int i = 0; i < 2; ++i) out[0].as<float>()[i] = 3 * in[0].as<float>()[i];
  };
  const auto pullback = [](Vars /*in*/, Vars /*out*/, Vars upstream) { return std::vector{upstream[0] * 3}; };
  const Var y = with_pullback({x}, on_host({x}, {{x.dtype(), x.shape()}}, triple), pullback)[0];
  CHECK(to_vector<float>(y) == Floats{3, 6});
  CHECK(to_vector<float>(grad(y * y, x)) == Floats{18, 36});
}

}  // namespace
}  // namespace jute
