#include "ops/linalg/factorize.h"

#include <array>
#include <cstdlib>
#include <limits>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/heavy/product_nodes.h"
#include "ops/linalg/factorize_routines.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"
#include "runtime/process/embedder.h"

namespace jute::linalg {
namespace {

using Vars = std::span<const Var>;

/// An operator's batch of matrices, checked and cast to the form that the routines take.
class Problem {
 public:
  enum class Form : bool { any, square };

  Problem(std::string_view op, const Complex& a, Form form) : op_(op), is_complex_(a.is_complex()) {
    const Shape& shape = a.real.shape();
    if (shape.rank() < 2 || (form == Form::square && rows_of(a.real) != shape.back())) {
      refuse(op, "shape {} should end in a {}matrix", to_string(shape), form == Form::square ? "square " : "");
    }
    batch = batch_of(a.real);
    rows = rows_of(a.real);
    columns = shape.back();
    dtype = float_type(a.real.dtype());
    matrix = cast(packed(a), working_type(dtype));
  }

  /// Records `routine` on the matrices, and on `more` if it is defined. `items` has each result's shape without the
  /// batch axes.
  std::vector<Var> run(routines::Routine routine, const std::vector<Shape>& items, const Var& more = {}) const {
    std::vector<Var> inputs{with_flat_batch(matrix)};
    if (more.defined()) inputs.push_back(with_flat_batch(more));
    std::vector<TensorType> types;
    types.reserve(items.size());
    for (const Shape& item : items) types.push_back({matrix.dtype(), after({batch.numel()}, item)});

    std::vector<Var> results;
    if (matrix.numel() > 0 && inputs.back().numel() > 0) {
      results = on_host(inputs, types, naming_the_caller(routine), op_);
    } else {
      for (const TensorType& type : types) results.push_back(constant(0, type.dtype, type.shape));
    }
    for (std::size_t k = 0; k < items.size(); ++k) {
      results[k] = node::reshape(results[k], checked_shape(op_, after(batch, items[k])));
    }
    return results;
  }

  // A routine sees complex numbers packed, as a last axis of 2. These convert shapes and values to that form and back.
  Shape item(std::int64_t height, std::int64_t width) const {
    return is_complex_ ? Shape{height, width, 2} : Shape{height, width};
  }
  Var packed(const Complex& z) const { return is_complex_ ? view_as_real(z) : z.real; }
  Complex result(const Var& x) const { return unpacked(cast(x, dtype), is_complex_); }
  static Complex unpacked(const Var& x, bool is_complex) {
    return is_complex && x.defined() ? view_as_complex(x) : Complex{x};
  }

  Shape batch;
  std::int64_t rows, columns;
  /// The dtype of the results.
  Dtype dtype;
  /// float32 or float64, with a last axis of 2 if it is complex.
  Var matrix;

 private:
  static Shape after(Shape first, std::span<const std::int64_t> rest) {
    first.append(rest);
    return first;
  }

  Var with_flat_batch(const Var& x) const {
    return node::reshape(x, after({batch.numel()}, std::span(x.shape()).subspan(batch.rank())));
  }

  /// `routine`, with the operator and the user's line put before its errors. They are thrown at a later sync.
  HostFunction naming_the_caller(routines::Routine routine) const {
    return [routine, op = op_, site = embedder().call_site()](routines::Tensors inputs, routines::Tensors outputs) {
      try {
        routine(inputs, outputs);
      } catch (const ValueError& error) {
        throw ValueError(fmt::format("{}{}{}: {}", op, site.empty() ? "" : " at ", site, error.what()));
      }
    };
  }

  std::string_view op_;
  bool is_complex_;
};

using enum Problem::Form;

using Factors = std::span<const Complex>;
/// Gives the gradient of a matrix, from its factors and their gradients.
using FactorRule = Complex (*)(Factors factors, Factors upstream);

/// `factors`, with a gradient that reaches `matrix` by `rule`. The flags say which of them are packed complex numbers.
std::vector<Var> with_rule(const Var& matrix, bool is_complex, const std::vector<Var>& factors,
                           const std::vector<bool>& are_complex, FactorRule rule) {
  return with_pullback({matrix}, factors, [=](Vars /*inputs*/, Vars outputs, Vars upstream) {
    std::vector<Complex> values, gradients;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      values.push_back(Problem::unpacked(outputs[k], are_complex[k]));
      gradients.push_back(Problem::unpacked(upstream[k], are_complex[k]));
    }
    const Complex gradient = rule(values, gradients);
    return std::vector{is_complex ? view_as_real(gradient) : gradient.real};
  });
}

Complex adjoint(const Complex& a) { return conj(a.map(swapped)); }
Complex matmul(const Complex& a, const Complex& b, const Complex& c) { return matmul(matmul(a, b), c); }
Complex as_row(const Complex& v) {
  return v.map([](const Var& part) { return unsqueeze(part, -2); });
}
Complex as_column(const Complex& v) {
  return v.map([](const Var& part) { return unsqueeze(part, -1); });
}
/// The identity matrix of the size of x's last axis.
Var identity_for(const Var& x) { return eye(x.shape().back(), x.shape().back(), x.dtype()).stopped(); }
Complex diagonal_matrix(const Complex& v) { return as_row(v) * Complex{identity_for(v.real)}; }
Complex or_zeros(const Complex& gradient, const Complex& value) {
  return gradient.defined() ? gradient : Complex{constant(0, value.real.dtype(), value.real.shape())};
}
/// One number for each matrix of `a`, in a shape that broadcasts to it.
Var per_matrix(const Var& numbers, const Var& a) { return node::reshape(numbers, matrices(batch_of(a), 1, 1)); }

/// x[i, j] / (v[j] - v[i]), and 0 on the diagonal.
Complex over_gaps(const Complex& x, const Complex& v) {
  const Var diagonal = identity_for(v.real);
  return x * Complex{1 - diagonal} / (as_row(v) - as_column(v) + Complex{diagonal});
}

/// [[re, -im], [im, re]], which acts on real vectors as `a` does on complex ones.
Var as_real_operator(const Complex& a) {
  return concat(std::array{concat(std::array{a.real, -a.imag}, -1), concat(std::array{a.imag, a.real}, -1)}, -2);
}

Complex qr_gradient(Factors factors, Factors upstream) {
  const Complex &q = factors[0], &r = factors[1];
  const Complex dq = or_zeros(upstream[0], q), dr = or_zeros(upstream[1], r);
  const std::int64_t inner = rows_of(r.real), columns = r.real.shape().back();
  const Complex half_diagonal{identity_for(q.real) * 0.5};
  const Complex m = matmul(dr, adjoint(r)) - matmul(adjoint(q), dq);
  const Complex inverse = adjoint(inv(r.map([&](const Var& part) { return narrow(part, -1, 0, inner); })));
  if (inner == columns) {
    const Complex upper = m.map([](const Var& part) { return triu(part); }) - (m * half_diagonal);
    return matmul(matmul(q, upper + adjoint(upper)) + dq, inverse);
  }
  const Complex skew = adjoint(m) - m;
  const Complex lower = skew.map([](const Var& part) { return tril(part); }) - (skew * half_diagonal);
  return matmul(q, lower, inverse).map([&](const Var& part) { return pad(part, {0, columns - inner}); }) +
         matmul(q, dr);
}

Complex svd_gradient(Factors factors, Factors upstream) {
  const Complex &u = factors[0], &s = factors[1], &vh = factors[2];
  Complex core = diagonal_matrix(or_zeros(upstream[1], s));
  if (!upstream[0].defined() && !upstream[2].defined()) return matmul(u, core, vh);

  const Complex du = or_zeros(upstream[0], u), dvh = or_zeros(upstream[2], vh);
  const Complex left = matmul(adjoint(u), du), right = matmul(vh, adjoint(dvh));
  core = core + over_gaps(((left - adjoint(left)) * as_row(s)) + (as_column(s) * (right - adjoint(right))), s * s);
  if (u.is_complex()) core.imag = core.imag + (left.imag * identity_for(s.real) / as_row(s).real);

  // If the matrix is not square, the longer vectors also have a gradient outside the space that they span.
  const std::int64_t inner = s.real.shape().back();
  Complex inside = matmul(u, core, vh);
  if (rows_of(u.real) > inner) return inside + matmul((du - matmul(u, left)) / as_row(s), vh);
  if (vh.real.shape().back() > inner) return inside + matmul(u, (dvh - matmul(adjoint(right), vh)) / as_column(s));
  return inside;
}

Complex eigh_gradient(Factors factors, Factors upstream) {
  const Complex &values = factors[0], &vectors = factors[1];
  Complex core = diagonal_matrix(or_zeros(upstream[0], values));
  if (upstream[1].defined()) {
    const Complex projected = matmul(adjoint(vectors), upstream[1]);
    core = core + over_gaps(Complex{(projected - adjoint(projected)).real * 0.5}, values);
  }
  return matmul(vectors, core, adjoint(vectors));
}

Complex eig_gradient(Factors factors, Factors upstream) {
  const Complex &values = factors[0], &vectors = factors[1];
  Complex core = diagonal_matrix(or_zeros(upstream[0], values));
  if (upstream[1].defined()) {
    const Complex projected = matmul(adjoint(vectors), upstream[1]);
    // The vectors are normalised, so the part of the gradient that is parallel to each is removed.
    const Complex along{sum(projected.real * identity_for(projected.real), {-2}, KeepDims::yes)};
    core = core + over_gaps(projected - matmul(adjoint(vectors), vectors * along), conj(values));
  }
  return matmul(inv(adjoint(vectors)), core, adjoint(vectors));
}

/// The matrix of cofactors, which is the determinant's gradient.
Var cofactors(const Var& a) {
  const Problem problem("det", {a}, square);
  const std::vector<Var> results = problem.run(routines::cofactors, {{problem.rows, problem.rows}});
  return with_pullback({a}, results, [](Vars inputs, Vars outputs, Vars upstream) {
    const Var inverse_t = swapped(inv(inputs[0]));
    return std::vector{sum(upstream[0] * outputs[0], {-2, -1}, KeepDims::yes) * inverse_t -
                       jute::matmul(jute::matmul(inverse_t, swapped(upstream[0])), outputs[0])};
  })[0];
}

/// The determinant, its sign and the log of its magnitude.
std::vector<Var> determinants(std::string_view op, const Var& a) {
  const Problem problem(op, {a}, square);
  std::vector<Var> results = problem.run(routines::determinant, {{}, {}, {}});
  if (problem.rows == 0) results[0] = results[1] = results[0] + 1;
  results = with_pullback({problem.matrix}, results, [](Vars inputs, Vars /*outputs*/, Vars upstream) {
    const Var& matrix = inputs[0];
    if (upstream[0].defined()) return std::vector{per_matrix(upstream[0], matrix) * cofactors(matrix)};
    return std::vector{upstream[2].defined() ? per_matrix(upstream[2], matrix) * swapped(inv(matrix)) : Var()};
  });
  for (Var& result : results) result = cast(result, problem.dtype);
  return results;
}

}  // namespace

Var inv(const Var& a) {
  const Problem problem("inv", {a}, square);
  const std::vector<Var> inverse = problem.run(routines::solve, {{problem.rows, problem.rows}});
  const FactorRule rule = [](Factors factors, Factors upstream) {
    return -matmul(adjoint(factors[0]), upstream[0], adjoint(factors[0]));
  };
  return cast(with_rule(problem.matrix, false, inverse, {false}, rule)[0], problem.dtype);
}

Complex inv(const Complex& a) {
  if (!a.is_complex()) return {inv(a.real)};
  const std::int64_t size = Problem("inv", a, square).rows;
  const Var first_columns = narrow(inv(as_real_operator(a)), -1, 0, size);
  return {narrow(first_columns, -2, 0, size), narrow(first_columns, -2, size, size)};
}

Var solve(const Var& a, const Var& b) {
  const std::int64_t size = Problem("solve", {a}, square).rows;
  const bool holds_vectors = b.rank() == 1 || std::ranges::equal(b.shape(), std::span(a.shape()).first(a.rank() - 1));
  const Var right = holds_vectors ? unsqueeze(b, -1) : b;
  const std::optional<Shape> batch = common_shape(batch_of(a), batch_of(right));
  if (!batch || rows_of(right) != size) {
    refuse("solve", "a has shape {} and b has shape {}; b should have {} rows, and leading axes that broadcast",
           to_string(a.shape()), to_string(b.shape()), size);
  }
  const Problem problem("solve", {in_batch(cast(a, promote(a.dtype(), b.dtype())), *batch)}, square);
  const Var known = in_batch(cast(right, problem.matrix.dtype()), *batch);
  const std::vector<Var> solution = problem.run(routines::solve, {{size, right.shape().back()}}, known);
  const Var x = with_pullback({problem.matrix, known}, solution, [](Vars inputs, Vars outputs, Vars upstream) {
    const Var of_known = solve(swapped(inputs[0]), upstream[0]);
    return std::vector{-matmul_transpose(of_known, outputs[0]), of_known};
  })[0];
  return cast(holds_vectors ? squeeze(x, {-1}) : x, problem.dtype);
}

Var pinv(const Var& a) {
  const Problem problem("pinv", {a}, any);
  if (a.numel() == 0) return swapped(cast(a, problem.dtype));
  const auto [u, s, vh] = svd({problem.matrix.stopped()});
  const double epsilon =
      s.dtype() == Dtype::float32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const Var noise = narrow(s, -1, 0, 1) * (epsilon * static_cast<double>(std::max(problem.rows, problem.columns)));
  const Var inverse = matmul(adjoint(vh) * as_row({where(s > noise, 1 / s, 0)}), adjoint(u)).real;
  const Var result = with_pullback({problem.matrix}, {inverse}, [](Vars inputs, Vars outputs, Vars upstream) {
    const Complex matrix{inputs[0]}, p{outputs[0]}, dp{upstream[0]};
    const Complex tall = matmul(adjoint(dp), p, adjoint(p)), wide = matmul(adjoint(p), p, adjoint(dp));
    const Complex outside = tall - matmul(matrix, matmul(p, tall)) + wide - matmul(wide, p, matrix);
    return std::vector{(outside - matmul(adjoint(p), dp, adjoint(p))).real};
  })[0];
  return cast(result, problem.dtype);
}

Var det(const Var& a) { return determinants("det", a)[0]; }

Slogdet slogdet(const Var& a) {
  const std::vector<Var> results = determinants("slogdet", a);
  return {results[1], results[2]};
}

Var cholesky(const Var& a, bool upper) {
  if (upper && a.rank() > 1) return swapped(cholesky(swapped(a)));
  const Problem problem("cholesky", {a}, square);
  const std::vector<Var> lower = problem.run(routines::cholesky, {{problem.rows, problem.rows}});
  const FactorRule rule = [](Factors factors, Factors upstream) {
    const Var half = tril(matmul(adjoint(factors[0]), upstream[0]).real) * 0.5;
    const Complex inverse = inv(factors[0]);
    return matmul(adjoint(inverse), {half + swapped(tril(half, -1))}, inverse);
  };
  return cast(with_rule(problem.matrix, false, lower, {false}, rule)[0], problem.dtype);
}

Qr qr(const Complex& a) {
  const Problem problem("qr", a, any);
  const std::int64_t inner = std::min(problem.rows, problem.columns);
  const bool is_complex = a.is_complex();
  const std::vector<Var> factors =
      with_rule(problem.matrix, is_complex,
                problem.run(routines::qr, {problem.item(problem.rows, inner), problem.item(inner, problem.columns)}),
                {is_complex, is_complex}, qr_gradient);
  return {problem.result(factors[0]), problem.result(factors[1])};
}

Svd svd(const Complex& a) {
  const Problem problem("svd", a, any);
  const std::int64_t inner = std::min(problem.rows, problem.columns);
  const bool is_complex = a.is_complex();
  const std::vector<Shape> items{problem.item(problem.rows, inner), {inner}, problem.item(inner, problem.columns)};
  const std::vector<Var> factors = with_rule(problem.matrix, is_complex, problem.run(routines::svd, items),
                                             {is_complex, false, is_complex}, svd_gradient);
  return {problem.result(factors[0]), cast(factors[1], problem.dtype), problem.result(factors[2])};
}

Eigensystem eig(const Complex& a) {
  const Problem problem("eig", a, square);
  const std::vector<Shape> items{{problem.rows, 2}, {problem.rows, problem.rows, 2}};
  const std::vector<Var> factors =
      with_rule(problem.matrix, a.is_complex(), problem.run(routines::eig, items), {true, true}, eig_gradient);
  return {view_as_complex(cast(factors[0], problem.dtype)), view_as_complex(cast(factors[1], problem.dtype))};
}

Eigensystem eigh(const Var& a) {
  const Problem problem("eigh", {a}, square);
  const std::vector<Shape> items{{problem.rows}, {problem.rows, problem.rows}};
  const std::vector<Var> factors =
      with_rule(problem.matrix, false, problem.run(routines::eigh, items), {false, false}, eigh_gradient);
  return {problem.result(factors[0]), problem.result(factors[1])};
}

Var svdvals(const Var& a) { return svd({a}).s; }

Var eigvalsh(const Var& a, bool upper) { return eigh(upper && a.rank() > 1 ? swapped(a) : a).values.real; }

Var matrix_power(const Var& a, int n) {
  const Problem problem("matrix_power", {a}, square);
  if (n == 0) return node::broadcast(identity_for(a), a.shape());
  Var result, power = n < 0 ? inv(a) : a.alias();
  for (std::int64_t bits = std::abs(std::int64_t{n}); bits > 0; bits /= 2) {
    if (bits % 2 == 1) result = result.defined() ? jute::matmul(result, power) : power;
    if (bits > 1) power = jute::matmul(power, power);
  }
  return result;
}

}  // namespace jute::linalg
