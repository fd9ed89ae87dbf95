#include "ops/ops.h"

#include <vector>

#include "runtime/process/stats.h"
#include "tests/catch.h"

namespace jute {
namespace {

using Floats = std::vector<float>;

TEST_CASE("softmax of large values is finite and takes one kernel", "[ops]") {
  const Var x = array<float>({1000, 1000, -1000, 1000}, Shape{2, 2});
  const auto launched = stats().kernels_launched;
  CHECK(to_vector<float>(softmax(x, {-1})) == Floats{0.5, 0.5, 0, 1});
  CHECK(stats().kernels_launched - launched == 1);
  CHECK_THROWS_WITH(softmax(x, {2}), "softmax: dim 2 is out of range for shape [2, 2]; expected -2 to 1");
}

TEST_CASE("numbers yield to the dtype of a Var", "[ops]") {
  const Var pixels = array<std::uint8_t>({200, 100});
  CHECK((pixels + 1).dtype() == Dtype::uint8);
  CHECK(to_vector<float>(1 - pixels / 400.0) == Floats{0.5, 0.75});
}

TEST_CASE("subscripts read and write", "[ops]") {
  const Var x = reshape(arange(0, 6), {2, 3});
  const std::vector<Subscript> key{std::int64_t{1}, Slice{.step = -2}};
  CHECK(to_vector<int>(getitem(x, key)) == std::vector{5, 3});
  CHECK(to_vector<int>(setitem(x, key, array<int>({7, 9}))) == std::vector{0, 1, 2, 9, 4, 7});
}

TEST_CASE("gradient descent fits a line", "[ops]") {
  const Var x = array<float>({0, 1, 1, 1, 2, 1}, Shape{3, 2}), y = array<float>({1, 3, 5});
  Var weight = zeros({2});
  for (int step = 0; step < 300; ++step) {
    weight = (weight - 0.2 * grad(mse_loss(matmul(x, weight), y), weight)).detached();
  }
  const Floats fitted = to_vector<float>(weight);
  CHECK(fitted[0] == Approx(2));
  CHECK(fitted[1] == Approx(1));
}

}  // namespace
}  // namespace jute
