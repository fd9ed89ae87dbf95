#include <algorithm>
#include <functional>

#include "tests/catch.h"
#include "tests/codegen_templates/heavy.h"

namespace jute::testing {
namespace {

const Operation kMatmul{.kind = Kind::matmul};

std::vector<double> product_of(const Array& a, const Array& b) {
  const Int rows = a.shape()[a.shape().rank() - 2];
  const Int depth = a.shape().back();
  const Int columns = b.shape().back();
  const std::vector<double> left = a.values();
  const std::vector<double> right = b.values();
  std::vector<double> product(left.size() / depth * columns);
  for (Int row = 0; row < std::ssize(left) / depth; ++row) {
    double* const sums = &product[row * columns];
    for (Int k = 0; k < depth; ++k) {
      const double factor = left[(row * depth) + k];
      const double* const terms = &right[((row / rows * depth) + k) * columns];
      for (Int column = 0; column < columns; ++column) sums[column] += factor * terms[column];
    }
  }
  return product;
}

Array result_for(const Array& a, const Array& b) {
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  return {a.dtype(), shape};
}

void check_product(const Array& a, const Array& b) {
  const std::vector<double> expected = product_of(a, b);
  for (const jit::CpuTarget& target : targets_for(a.dtype())) {
    CAPTURE(to_string(a.shape()), to_string(b.shape()), name_of(a.dtype()), target.lanes);
    CHECK(relative_error(run_heavy(kMatmul, {a, b}, result_for(a, b), target, 3), expected) <= tolerance_of(a.dtype()));
  }
}

TEST_CASE("matmul is right for every path, dtype and transposition", "[matmul]") {
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::float64, Dtype::float16, Dtype::bfloat16);
  // Rows, depth, columns: single elements, vectors, a few rows, edges of tiles, several blocks, a depth that is cut.
  const std::vector<std::array<Int, 3>> sizes{
      {1, 1, 1},     {1, 37, 75},   {75, 37, 1},    {9, 1, 20},     {3, 70, 45},   {7, 5, 3},
      {13, 20, 64},  {14, 33, 24},  {17, 9, 83},    {53, 330, 35},  {1, 5000, 1},  {2, 4500, 9},
      {10, 4100, 5}, {9, 300, 270}, {14, 200, 416}, {30, 340, 230}, {70, 170, 67}, {20, 65, 2}};
  for (const auto [rows, depth, columns] : sizes) {
    for (const int layout : {0, 1, 2, 3}) {
      CAPTURE(layout);
      check_product(Array(dtype, {rows, depth}, {layout % 2, 1 - (layout % 2)}).randomize(),
                    Array(dtype, {depth, columns}, {layout / 2, 1 - (layout / 2)}, layout % 2).randomize());
    }
  }
}

TEST_CASE("matmul reads batches, broadcasts and flips where they lie", "[matmul]") {
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::bfloat16);
  for (const auto [rows, columns] : {std::array<Int, 2>{1, 24}, {11, 1}, {11, 24}}) {
    const auto check = [&, rows = rows, columns = columns](const std::vector<int>& left,
                                                           const std::vector<int>& right) {
      CAPTURE(left, right);
      check_product(Array(dtype, {2, 3, rows, 19}, left).randomize(),
                    Array(dtype, {2, 3, 19, columns}, right).randomize());
    };
    check({0, 1, 2, 3}, {0, 1, 2, 3});
    check({0, 1, 2, 3}, {2, 3});
    check({0, 2, 3}, {1, 3, 2});
    check({0, 2, 1, 3}, {3, 2, 1, 0});
    check({0, 1, 2}, {0, 1, 3});
    check({3, 2, 1, 0}, {2});
    check_product(Array(dtype, {rows, 19}).flip(1).randomize(), Array(dtype, {19, columns}).flip(0).randomize());
    check_product(Array(dtype, {rows, 19}).flip(0).randomize(), Array(dtype, {19, columns}).flip(1).randomize());
  }
}

TEST_CASE("matmul takes runs of small matrices", "[matmul]") {
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::float64);
  for (const auto [rows, depth, columns] :
       {std::array<Int, 3>{3, 3, 3}, {4, 4, 1}, {1, 3, 2}, {9, 7, 8}, {10, 17, 4}, {5, 3, 17}, {7, 2, 50}}) {
    for (const auto& order : {std::vector{0, 1, 2, 3}, {1, 0, 3, 2}}) {
      check_product(Array(dtype, {2, 350, rows, depth}).randomize(),
                    Array(dtype, {2, 350, depth, columns}, order).randomize());
    }
  }
}

TEST_CASE("matmul adds up several products", "[matmul]") {
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::float64);
  for (const auto [rows, columns] : {std::array<Int, 2>{12, 13}, {53, 83}}) {
    std::vector<Array> operands;
    std::vector<double> expected(rows * columns);
    for (int layout = 0; const Int depth : {1, 128, 7, 100, 128, 33, 16, 128}) {
      const Array a = Array(dtype, {rows, depth}, {layout % 2, 1 - (layout % 2)}).randomize();
      const Array b = Array(dtype, {depth, columns}, {layout / 2, 1 - (layout / 2)}).randomize();
      std::ranges::transform(expected, product_of(a, b), expected.begin(), std::plus());
      operands.insert(operands.end(), {a, b});
      layout = (layout + 1) % 4;
    }
    for (const jit::CpuTarget& target : targets_for(dtype)) {
      CHECK(relative_error(run_heavy(kMatmul, operands, {dtype, {rows, columns}}, target, 3), expected) == 0);
    }
  }
}

TEST_CASE("matmul gives the same bits on any number of threads", "[matmul]") {
  const jit::CpuTarget target = jit::target_for(jit::host_isa());
  for (const auto [rows, depth, columns] : {std::array<Int, 3>{70, 400, 90}, {2, 300, 203}, {12, 5000, 20}}) {
    for (const int outer : {0, 1}) {
      const Array a = Array(Dtype::float32, {rows, depth}).randomize_finely();
      const Array b = Array(Dtype::float32, {depth, columns}, {outer, 1 - outer}).randomize_finely();
      const std::vector<double> alone = run_heavy(kMatmul, {a, b}, result_for(a, b), target, 1);
      for (const int threads : {2, 7, 64}) {
        CHECK((run_heavy(kMatmul, {a, b}, result_for(a, b), target, threads) == alone));
      }
    }
  }
}

}  // namespace
}  // namespace jute::testing
