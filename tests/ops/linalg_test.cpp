// Python has NumPy's routines in the place of these three of Eigen's, so they are tested here.
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "ops/heavy/product_nodes.h"
#include "ops/linalg/factorize.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/movement.h"
#include "tests/catch.h"

namespace jute {
namespace {

Var matrices_of(const Shape& shape, double seed) {
  return sin(sqr(reshape(arange(0, shape.numel(), 1, Dtype::float64), shape) + seed));
}

double distance(const Complex& a, const Complex& b) { return to_vector<double>(max(abs(a - b)))[0]; }

Complex scaled_columns(const Complex& vectors, const Complex& values) {
  return vectors * values.map([](const Var& part) { return unsqueeze(part, -2); });
}

TEST_CASE("singular vectors and values multiply back to their matrix", "[linalg]") {
  for (const Shape& shape : {Shape{2, 6, 5}, Shape{2, 5, 6}}) {
    for (const Complex& a : {Complex{matrices_of(shape, 0)}, Complex{matrices_of(shape, 0), matrices_of(shape, 0.5)}}) {
      const auto [u, s, vh] = linalg::svd(a);
      CHECK(u.is_complex() == a.is_complex());
      CHECK(distance(matmul(scaled_columns(u, {s}), vh), a) < 1e-12);
    }
  }
}

TEST_CASE("a matrix scales its eigenvectors by their values", "[linalg]") {
  const Var a = matrices_of({2, 5, 5}, 0), symmetric = a + swapped(a);
  for (const auto& [matrix, system] : {std::pair(a, linalg::eig({a})), std::pair(symmetric, linalg::eigh(symmetric))}) {
    CHECK(distance(matmul({matrix}, system.vectors), scaled_columns(system.vectors, system.values)) < 1e-12);
    CHECK(distance({sum(sqr(abs(system.vectors)), {-2})}, {ones({1}, Dtype::float64)}) < 1e-12);
  }
}

}  // namespace
}  // namespace jute
