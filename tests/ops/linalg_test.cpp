// A C++ program, with no Python in the process, gets LAPACK's SVD and eigensystems.
#include <cmath>
#include <vector>

#include "ops/core/complex.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "ops/heavy/product_nodes.h"
#include "ops/linalg/factorize.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/movement.h"
#include "tests/catch.h"

namespace jute {
namespace {

Var matrices_of(const Shape& shape, double seed) {
  return sin(sqr(reshape(arange(0, shape.numel(), 1, Dtype::float64), shape) + seed));
}

double distance(const Var& a, const Var& b) { return to_vector<double>(max(abs(a - b)))[0]; }

Var scaled_columns(const Var& vectors, const Var& values) { return vectors * unsqueeze(values, -2); }

TEST_CASE("singular vectors and values multiply back to their matrix", "[linalg]") {
  for (const Shape& shape : {Shape{2, 6, 5}, Shape{2, 5, 6}}) {
    for (const Var& a : {matrices_of(shape, 0), make_complex(matrices_of(shape, 0), matrices_of(shape, 0.5))}) {
      const auto [u, s, vh] = linalg::svd(a);
      CHECK(u.dtype() == a.dtype());
      CHECK(distance(matmul(scaled_columns(u, s), vh), a) < 1e-12);
    }
  }
}

TEST_CASE("a matrix scales its eigenvectors by their values", "[linalg]") {
  const Var a = matrices_of({2, 5, 5}, 0), symmetric = a + swapped(a);
  for (const auto& [matrix, system] : {std::pair(a, linalg::eig(a)), std::pair(symmetric, linalg::eigh(symmetric))}) {
    CHECK(distance(matmul(matrix, system.vectors), scaled_columns(system.vectors, system.values)) < 1e-12);
    CHECK(distance(sum(sqr(abs(system.vectors)), {-2}), ones({}, Dtype::float64)) < 1e-12);
  }
}

void check_values(const Var& got, const std::vector<double>& expected) {
  const std::vector<double> values = to_vector<double>(got);
  REQUIRE(values.size() == expected.size());
  for (std::size_t k = 0; k < values.size(); ++k) CHECK(std::abs(values[k] - expected[k]) < 1e-9);
}

// The expected values are NumPy's, for the same matrix.
TEST_CASE("vectors have the signs and the order that NumPy gives them", "[linalg]") {
  const Var a = array<double>({1, -2, 3, 4, 0, -1, 2, 5, 1}, Shape{3, 3});
  const auto [u, s, vh] = linalg::svd(a);
  check_values(u, {0.2094199579, -0.6363514068, -0.7424285611, -0.3626852964, -0.7556555316, 0.5453843538,
                   -0.9080763498, 0.1550535543, -0.3890446482});
  check_values(s, {5.8265679071, 4.0504052703, 3.2627172066});
  check_values(vh, {-0.5247469825, -0.8511394261, 0.0142225786, -0.8267978636, 0.5056211536, -0.2464803070,
                    0.2025978704, -0.1410989950, -0.9690434338});
  check_values(linalg::eigh(a).vectors, {0.3376891251, 0.7855497946, -0.5185340635, -0.7797267145, -0.0751243089,
                                         -0.6215968057, 0.5272497562, -0.6142213431, -0.5871454983});
  const auto [values, vectors] = linalg::eig(a);
  check_values(imag(values), {4.0713753346, 0, -4.0713753346});
  check_values(real(vectors), {-0.4346457152, 0.5300377282, -0.4346457152, -0.0884470758, 0.3093307894, -0.0884470758,
                               0.6097888173, 0.7895406699, 0.6097888173});
}

}  // namespace
}  // namespace jute
