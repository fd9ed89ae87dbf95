#include "ops/linalg/factorize.h"

#include <array>
#include <cstdlib>
#include <limits>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex.h"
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

/// The shape of one of a routine's results, without the batch axes.
struct Item {
  Shape shape;
  bool is_complex = false;
};

/// An operator's batch of matrices, checked and cast to the form that the routines take.
class Problem {
 public:
  enum class Form : bool { any, square };

  Problem(std::string_view op, const Var& a, Form form) : op_(op) {
    const Shape& shape = a.shape();
    if (shape.rank() < 2 || (form == Form::square && rows_of(a) != shape.back())) {
      refuse(op, "shape {} should end in a {}matrix", to_string(shape), form == Form::square ? "square " : "");
    }
    batch = batch_of(a);
    rows = rows_of(a);
    columns = shape.back();
    dtype = float_type(a.dtype());
    matrix = cast(a, accumulator_type(dtype));
  }

  /// Records `routine` on the matrices, and on `more` if it is defined.
  std::vector<Var> run(routines::Routine routine, const std::vector<Item>& items, const Var& more = {}) const {
    std::vector<Var> inputs{as_input(matrix)};
    if (more.defined()) inputs.push_back(as_input(more));
    std::vector<TensorType> types;
    types.reserve(items.size());
    for (const Item& item : items) {
      types.push_back({real_type(matrix.dtype()), after({batch.numel()}, item.shape)});
      if (item.is_complex) types.back().shape.push_back(2);
    }

    std::vector<Var> results;
    if (matrix.numel() > 0 && inputs.back().numel() > 0) {
      results = on_host(inputs, types, naming_the_caller(routine), op_);
    } else {
      for (const TensorType& type : types) results.push_back(constant(0, type.dtype, type.shape));
    }
    for (std::size_t k = 0; k < items.size(); ++k) {
      if (items[k].is_complex) results[k] = view_as_complex(results[k]);
      results[k] = node::reshape(results[k], checked_shape(op_, after(batch, items[k].shape)));
    }
    return results;
  }

  /// A matrix that is complex if the problem's is.
  Item item(std::int64_t height, std::int64_t width) const { return {{height, width}, is_complex(dtype)}; }
  /// Narrows a real result back to 16 bits, if the matrix had those.
  Var result(const Var& x) const { return is_half(dtype) && !is_complex(x.dtype()) ? cast(x, dtype) : x; }

  Shape batch;
  std::int64_t rows, columns;
  Dtype dtype;
  /// The matrices, in `dtype` or in float32 if that is wider.
  Var matrix;

 private:
  static Shape after(Shape first, std::span<const std::int64_t> rest) {
    first.append(rest);
    return first;
  }

  /// A routine sees one batch axis, and complex numbers as a last axis of 2.
  Var as_input(const Var& x) const {
    const Var flat = node::reshape(x, after({batch.numel()}, std::span(x.shape()).subspan(batch.rank())));
    return is_complex(x.dtype()) ? view_as_real(flat) : flat;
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
};

using enum Problem::Form;

/// Gives the gradient of a matrix, from its factors and their gradients.
using FactorRule = Var (*)(Vars factors, Vars upstream);

/// `factors`, with a gradient that reaches `matrix` by `rule`.
std::vector<Var> with_rule(const Var& matrix, const std::vector<Var>& factors, FactorRule rule) {
  return with_pullback({matrix}, factors, [rule](Vars inputs, Vars outputs, Vars upstream) {
    const Var gradient = rule(outputs, upstream);
    return std::vector{is_complex(inputs[0].dtype()) ? gradient : real(gradient)};
  });
}

Var adjoint(const Var& a) { return conj(swapped(a)); }
Var chain(const Var& a, const Var& b, const Var& c) { return matmul(matmul(a, b), c); }
Var as_row(const Var& v) { return unsqueeze(v, -2); }
Var as_column(const Var& v) { return unsqueeze(v, -1); }

/// The real identity matrix of the size of x's last axis.
Var identity_for(const Var& x) { return eye(x.shape().back(), x.shape().back(), real_type(x.dtype())).stopped(); }

Var diagonal_matrix(const Var& v) { return as_row(v) * identity_for(v); }

Var or_zeros(const Var& gradient, const Var& value) {
  return gradient.defined() ? gradient : constant(0, real_type(value.dtype()), value.shape());
}

/// One number for each matrix of `a`, in a shape that broadcasts to it.
Var per_matrix(const Var& numbers, const Var& a) { return node::reshape(numbers, matrices(batch_of(a), 1, 1)); }

/// x[i, j] / (v[j] - v[i]), and 0 on the diagonal.
Var over_gaps(const Var& x, const Var& v) {
  const Var diagonal = identity_for(v);
  return x * (1 - diagonal) / (as_row(v) - as_column(v) + diagonal);
}

/// [[re, -im], [im, re]], which acts on stacked parts as `a` does on complex vectors.
Var as_real_operator(const Var& a) {
  const Var re = real(a), im = imag(a);
  return concat(std::array{concat(std::array{re, -im}, -1), concat(std::array{im, re}, -1)}, -2);
}

/// Joins the real parts in the upper half of each matrix with the imaginary parts in its lower half.
Var from_stacked_parts(const Var& x) {
  const std::int64_t size = rows_of(x) / 2;
  return make_complex(narrow(x, -2, 0, size), narrow(x, -2, size, size));
}

Var qr_gradient(Vars factors, Vars upstream) {
  const Var &q = factors[0], &r = factors[1];
  const Var dq = or_zeros(upstream[0], q), dr = or_zeros(upstream[1], r);
  const std::int64_t inner = rows_of(r), columns = r.shape().back();
  const Var half_diagonal = identity_for(q) * 0.5;
  const Var m = matmul(dr, adjoint(r)) - matmul(adjoint(q), dq);
  const Var inverse = adjoint(inv(narrow(r, -1, 0, inner)));
  if (inner == columns) {
    const Var upper = triu(m) - (m * half_diagonal);
    return matmul(matmul(q, upper + adjoint(upper)) + dq, inverse);
  }
  const Var skew = adjoint(m) - m;
  return pad(chain(q, tril(skew) - (skew * half_diagonal), inverse), {0, columns - inner}) + matmul(q, dr);
}

Var svd_gradient(Vars factors, Vars upstream) {
  const Var &u = factors[0], &s = factors[1], &vh = factors[2];
  Var core = diagonal_matrix(or_zeros(upstream[1], s));
  if (!upstream[0].defined() && !upstream[2].defined()) return chain(u, core, vh);

  const Var du = or_zeros(upstream[0], u), dvh = or_zeros(upstream[2], vh);
  const Var left = matmul(adjoint(u), du), right = matmul(vh, adjoint(dvh));
  core = core + over_gaps(((left - adjoint(left)) * as_row(s)) + (as_column(s) * (right - adjoint(right))), s * s);
  if (is_complex(u.dtype())) core = core + make_complex(0, imag(left) * identity_for(s) / as_row(s));

  // If the matrix is not square, the longer vectors also have a gradient outside the space that they span.
  const std::int64_t inner = s.shape().back();
  Var inside = chain(u, core, vh);
  if (rows_of(u) > inner) return inside + matmul((du - matmul(u, left)) / as_row(s), vh);
  if (vh.shape().back() > inner) return inside + matmul(u, (dvh - matmul(adjoint(right), vh)) / as_column(s));
  return inside;
}

Var eigh_gradient(Vars factors, Vars upstream) {
  const Var &values = factors[0], &vectors = factors[1];
  Var core = diagonal_matrix(or_zeros(upstream[0], values));
  if (upstream[1].defined()) {
    const Var projected = matmul(adjoint(vectors), upstream[1]);
    core = core + over_gaps((projected - adjoint(projected)) * 0.5, values);
  }
  return chain(vectors, core, adjoint(vectors));
}

Var eig_gradient(Vars factors, Vars upstream) {
  const Var &values = factors[0], &vectors = factors[1];
  Var core = diagonal_matrix(or_zeros(upstream[0], values));
  if (upstream[1].defined()) {
    const Var projected = matmul(adjoint(vectors), upstream[1]);
    // The vectors are normalised, so the part of the gradient that is parallel to each is removed.
    const Var along = sum(real(projected) * identity_for(projected), {-2}, KeepDims::yes);
    core = core + over_gaps(projected - matmul(adjoint(vectors), vectors * along), conj(values));
  }
  return chain(inv(adjoint(vectors)), core, adjoint(vectors));
}

/// The matrix of cofactors, which is the determinant's gradient.
Var cofactors(const Var& a) {
  const Problem problem("det", a, square);
  const std::vector<Var> results = problem.run(routines::cofactors, {problem.item(problem.rows, problem.rows)});
  return with_pullback({a}, results, [](Vars inputs, Vars outputs, Vars upstream) {
    const Var inverse_t = swapped(inv(inputs[0]));
    return std::vector{sum(upstream[0] * outputs[0], {-2, -1}, KeepDims::yes) * inverse_t -
                       chain(inverse_t, swapped(upstream[0]), outputs[0])};
  })[0];
}

/// The determinant, its sign and the log of its magnitude.
std::vector<Var> determinants(std::string_view op, const Var& a) {
  require_real(op, a.dtype());
  const Problem problem(op, a, square);
  std::vector<Var> results = problem.run(routines::determinant, std::vector<Item>(3));
  if (problem.rows == 0) results[0] = results[1] = results[0] + 1;
  results = with_pullback({problem.matrix}, results, [](Vars inputs, Vars /*outputs*/, Vars upstream) {
    const Var& matrix = inputs[0];
    if (upstream[0].defined()) return std::vector{per_matrix(upstream[0], matrix) * cofactors(matrix)};
    return std::vector{upstream[2].defined() ? per_matrix(upstream[2], matrix) * swapped(inv(matrix)) : Var()};
  });
  for (Var& result : results) result = problem.result(result);
  return results;
}

}  // namespace

Var inv(const Var& a) {
  const Problem problem("inv", a, square);
  if (is_complex(a.dtype())) return from_stacked_parts(narrow(inv(as_real_operator(a)), -1, 0, problem.rows));
  const std::vector<Var> inverse = problem.run(routines::solve, {problem.item(problem.rows, problem.rows)});
  const FactorRule rule = [](Vars factors, Vars upstream) {
    return -chain(adjoint(factors[0]), upstream[0], adjoint(factors[0]));
  };
  return problem.result(with_rule(problem.matrix, inverse, rule)[0]);
}

Var solve(const Var& a, const Var& b) {
  const std::int64_t size = Problem("solve", a, square).rows;
  require_axes("solve", "b", b);
  const bool holds_vectors = b.rank() == 1 || std::ranges::equal(b.shape(), std::span(a.shape()).first(a.rank() - 1));
  const Var right = holds_vectors ? unsqueeze(b, -1) : b;
  const std::optional<Shape> batch = common_shape(batch_of(a), batch_of(right));
  if (!batch || rows_of(right) != size) {
    refuse("solve", "a has shape {} and b has shape {}; b should have {} rows, and leading axes that broadcast",
           to_string(a.shape()), to_string(b.shape()), size);
  }
  const Problem problem("solve", in_batch(cast(a, promote(a.dtype(), b.dtype())), *batch), square);
  const Var known = in_batch(cast(right, problem.matrix.dtype()), *batch);
  Var x;
  if (is_complex(problem.dtype)) {
    x = from_stacked_parts(solve(as_real_operator(problem.matrix), concat(std::array{real(known), imag(known)}, -2)));
  } else {
    const std::vector<Var> solution = problem.run(routines::solve, {problem.item(size, right.shape().back())}, known);
    x = with_pullback({problem.matrix, known}, solution, [](Vars inputs, Vars outputs, Vars upstream) {
      const Var of_known = solve(swapped(inputs[0]), upstream[0]);
      return std::vector{-matmul_transpose(of_known, outputs[0]), of_known};
    })[0];
  }
  return problem.result(holds_vectors ? squeeze(x, {-1}) : x);
}

Var pinv(const Var& a) {
  const Problem problem("pinv", a, any);
  if (a.numel() == 0) return swapped(cast(a, problem.dtype));
  const auto [u, s, vh] = svd(problem.matrix.stopped());
  const double epsilon =
      s.dtype() == Dtype::float32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const Var noise = narrow(s, -1, 0, 1) * (epsilon * static_cast<double>(std::max(problem.rows, problem.columns)));
  const Var inverse = matmul(adjoint(vh) * as_row(where(s > noise, 1 / s, 0)), adjoint(u));
  return problem.result(with_pullback({problem.matrix}, {inverse}, [](Vars inputs, Vars outputs, Vars upstream) {
    const Var &matrix = inputs[0], &p = outputs[0], &dp = upstream[0];
    const Var tall = chain(adjoint(dp), p, adjoint(p)), wide = chain(adjoint(p), p, adjoint(dp));
    const Var outside = tall - matmul(matrix, matmul(p, tall)) + wide - chain(wide, p, matrix);
    return std::vector{outside - chain(adjoint(p), dp, adjoint(p))};
  })[0]);
}

Var det(const Var& a) { return determinants("det", a)[0]; }

Slogdet slogdet(const Var& a) {
  const std::vector<Var> results = determinants("slogdet", a);
  return {results[1], results[2]};
}

Var cholesky(const Var& a, bool upper) {
  if (upper && a.rank() > 1) return swapped(cholesky(swapped(a)));
  require_real("cholesky", a.dtype());
  const Problem problem("cholesky", a, square);
  const std::vector<Var> lower = problem.run(routines::cholesky, {problem.item(problem.rows, problem.rows)});
  const FactorRule rule = [](Vars factors, Vars upstream) {
    const Var half = tril(matmul(adjoint(factors[0]), upstream[0])) * 0.5, inverse = inv(factors[0]);
    return chain(adjoint(inverse), half + swapped(tril(half, -1)), inverse);
  };
  return problem.result(with_rule(problem.matrix, lower, rule)[0]);
}

Qr qr(const Var& a) {
  const Problem problem("qr", a, any);
  const std::int64_t inner = std::min(problem.rows, problem.columns);
  const std::vector<Item> items{problem.item(problem.rows, inner), problem.item(inner, problem.columns)};
  const std::vector<Var> factors = with_rule(problem.matrix, problem.run(routines::qr, items), qr_gradient);
  return {problem.result(factors[0]), problem.result(factors[1])};
}

Svd svd(const Var& a) {
  const Problem problem("svd", a, any);
  const std::int64_t inner = std::min(problem.rows, problem.columns);
  const std::vector<Item> items{problem.item(problem.rows, inner), {{inner}}, problem.item(inner, problem.columns)};
  const std::vector<Var> factors = with_rule(problem.matrix, problem.run(routines::svd, items), svd_gradient);
  return {problem.result(factors[0]), problem.result(factors[1]), problem.result(factors[2])};
}

Eigensystem eig(const Var& a) {
  const Problem problem("eig", a, square);
  const std::vector<Item> items{{{problem.rows}, true}, {{problem.rows, problem.rows}, true}};
  const std::vector<Var> factors = with_rule(problem.matrix, problem.run(routines::eig, items), eig_gradient);
  return {factors[0], factors[1]};
}

Eigensystem eigh(const Var& a) {
  require_real("eigh", a.dtype());
  const Problem problem("eigh", a, square);
  const std::vector<Item> items{{{problem.rows}}, problem.item(problem.rows, problem.rows)};
  const std::vector<Var> factors = with_rule(problem.matrix, problem.run(routines::eigh, items), eigh_gradient);
  return {problem.result(factors[0]), problem.result(factors[1])};
}

Var svdvals(const Var& a) { return svd(a).s; }

Var eigvalsh(const Var& a, bool upper) { return eigh(upper && a.rank() > 1 ? swapped(a) : a).values; }

Var matrix_power(const Var& a, int n) {
  const Problem problem("matrix_power", a, square);
  if (n == 0) return node::broadcast(cast(identity_for(a), a.dtype()), a.shape());
  Var result, power = n < 0 ? inv(a) : a.alias();
  for (std::int64_t bits = std::abs(std::int64_t{n}); bits > 0; bits /= 2) {
    if (bits % 2 == 1) result = result.defined() ? matmul(result, power) : power;
    if (bits > 1) power = matmul(power, power);
  }
  return result;
}

}  // namespace jute::linalg
