#include "ops/linalg/triangular.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/heavy/product_nodes.h"
#include "ops/index/gather.h"
#include "ops/linalg/host_matrices.h"
#include "ops/shape/movement.h"
#include "runtime/process/lapack.h"

namespace jute::linalg {
namespace {

using lapack::Int;
using routines::load, routines::Matrix, routines::store;
using Tensors = std::span<const Tensor>;

/// Calls `body(lapack, a, number)` for each matrix `a` of the batch, with the routines of its precision.
void for_each_matrix(const Tensor& matrices, const auto& body) {
  const lapack::Session session;
  const auto run = [&]<class Real>(const lapack::Triangular<Real>& lapack) {
    Matrix<Real> a;
    for (std::int64_t number = 0; number < matrices.shape[0]; ++number) {
      load(matrices, number, a);
      body(lapack, a, number);
    }
  };
  matrices.dtype == Dtype::float32 ? run(session->float32) : run(session->float64);
}

void lu_on_host(Tensors inputs, Tensors outputs) {
  const Int rows = inputs[0].shape[1], columns = inputs[0].shape[2], inner = std::min(rows, columns);
  for_each_matrix(inputs[0], [&](const auto& lapack, auto& a, std::int64_t number) {
    lapack.getrf(&rows, &columns, a.data(), &rows, outputs[1].as<Int>() + (number * inner),
                 outputs[2].as<Int>() + number);
    store(a, outputs[0], number);
  });
}

void cholesky_on_host(Tensors inputs, Tensors outputs) {
  const Int size = inputs[0].shape[1];
  for_each_matrix(inputs[0], [&](const auto& lapack, auto& a, std::int64_t number) {
    Int& status = outputs[1].as<Int>()[number];
    lapack.potrf("L", &size, a.data(), &size, &status, 1);
    // OpenBLAS, unlike the reference, takes a NaN for positive.
    for (Int k = 0; k < size && status == 0; ++k) status = a(k, k) > 0 ? 0 : k + 1;
    store(a, outputs[0], number);
  });
}

HostFunction solver_on_host(bool upper, bool unit) {
  return [upper, unit](Tensors inputs, Tensors outputs) {
    const Int size = inputs[1].shape[1], columns = inputs[1].shape[2];
    for_each_matrix(inputs[0], [&]<class Real>(const auto& lapack, Matrix<Real>& a, std::int64_t number) {
      constexpr Real kOne = 1;
      Matrix<Real> x;
      load(inputs[1], number, x);
      lapack.trsm("L", upper ? "U" : "L", "N", unit ? "U" : "N", &size, &columns, &kOne, a.data(), &size, x.data(),
                  &size, 1, 1, 1, 1);
      store(x, outputs[0], number);
    });
  };
}

void row_order_on_host(Tensors inputs, Tensors outputs) {
  const Int steps = inputs[0].shape.back(), rows = outputs[0].shape.back();
  for (Int number = 0; number < outputs[0].shape.numel() / rows; ++number) {
    const std::span order(outputs[0].as<Int>() + (number * rows), rows);
    std::iota(order.begin(), order.end(), 0);
    for (Int step = 0; step < steps; ++step) {
      const Int pivot = inputs[0].as<const Int>()[(number * steps) + step];
      if (pivot < 1 || pivot > rows) refuse("row_order", "a pivot is {}; expected 1 to {}", pivot, rows);
      std::swap(order[step], order[pivot - 1]);
    }
  }
}

void require_matrices(std::string_view op, const Var& a, bool square) {
  if (a.dtype() != Dtype::float32 && a.dtype() != Dtype::float64) {
    refuse<TypeError>(op, "the dtype is {}; expected float32 or float64", name_of(a.dtype()));
  }
  if (a.rank() < 2 || (square && rows_of(a) != a.shape().back())) {
    refuse(op, "shape {} should end in a {}matrix", to_string(a.shape()), square ? "square " : "");
  }
}

/// The same matrices, with one batch axis.
Var flattened(const Var& a) { return node::reshape(a, {batch_of(a).numel(), rows_of(a), a.shape().back()}); }

/// Records `function`, whose first result has the shape and dtype of the last input, and whose others are integers.
std::vector<Var> run(std::string_view op, const HostFunction& function, std::vector<Var> inputs,
                     const std::vector<Shape>& integers = {}) {
  const Var model = inputs.back();
  for (Var& input : inputs) input = flattened(input);
  std::vector<TensorType> types{{model.dtype(), inputs.back().shape()}};
  for (const Shape& shape : integers) types.push_back({Dtype::int64, shape});

  std::vector<Var> results;
  if (model.numel() > 0) {
    results = on_host(inputs, types, function, op);
  } else {
    for (const TensorType& type : types) results.push_back(constant(0, type.dtype, type.shape));
  }
  results[0] = node::reshape(results[0], model.shape()).stopped();
  return results;
}

}  // namespace

Lu lu_factor(const Var& a) {
  require_matrices("lu_factor", a, false);
  Shape pivots = batch_of(a);
  pivots.push_back(std::min(rows_of(a), a.shape().back()));
  const std::vector<Var> results = run("lu_factor", lu_on_host, {a}, {pivots, {batch_of(a).numel()}});
  return {results[0], results[1], node::reshape(results[2], batch_of(a))};
}

Var row_order(const Var& pivots, std::int64_t rows) {
  constexpr std::string_view kOp = "row_order";
  require_integer(kOp, pivots.dtype());
  require_axes(kOp, "pivots", pivots);
  Shape shape = pivots.shape();
  if (shape.back() > rows) refuse(kOp, "there are {} pivots for {} rows", shape.back(), rows);
  shape.back() = rows;
  if (pivots.numel() == 0) return node::broadcast(coordinate(shape, shape.rank() - 1, Dtype::int64), shape);
  return on_host({cast(pivots, Dtype::int64)}, {{Dtype::int64, shape}}, row_order_on_host, kOp)[0];
}

Var lu_solve(const Var& factors, const Var& pivots, const Var& b, bool transposed) {
  require_matrices("lu_solve", factors, true);
  require_matrices("lu_solve", b, false);
  const Var known = in_batch(b, checked_broadcast("lu_solve", batch_of(factors), batch_of(b)));
  const Var order = node::broadcast(unsqueeze(row_order(pivots, rows_of(factors)), -1), known.shape());
  if (!transposed) {
    return solve_triangular(factors, solve_triangular(factors, gather(known, -2, order), false, true), true, false);
  }
  const Var flipped = swapped(factors);
  const Var x = solve_triangular(flipped, solve_triangular(flipped, known, false, false), true, true);
  return scatter(x, -2, order, x);
}

Var solve_triangular(const Var& a, const Var& b, bool upper, bool unit) {
  constexpr std::string_view kOp = "solve_triangular";
  require_matrices(kOp, a, true);
  require_matrices(kOp, b, false);
  if (rows_of(b) != rows_of(a)) refuse(kOp, "b has shape {}; expected {} rows", to_string(b.shape()), rows_of(a));
  const Shape batch = checked_broadcast(kOp, batch_of(a), batch_of(b));
  return run(kOp, solver_on_host(upper, unit), {in_batch(a, batch), in_batch(cast(b, a.dtype()), batch)})[0];
}

Cholesky try_cholesky(const Var& a) {
  require_matrices("cholesky", a, true);
  const std::vector<Var> results = run("cholesky", cholesky_on_host, {a}, {{batch_of(a).numel()}});
  return {tril(results[0]), node::reshape(results[1], batch_of(a))};
}

}  // namespace jute::linalg
