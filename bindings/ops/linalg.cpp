/// Matrix products, factorisations, einsum, complex arithmetic and Fourier transforms, from ops/linalg/.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "bindings/glue/api.h"
#include "bindings/glue/conventions.h"
#include "bindings/jittor_rules/mixed_precision.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/base/checks.h"
#include "ops/core/complex.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/factorize.h"
#include "ops/linalg/fft.h"
#include "ops/linalg/norms.h"
#include "ops/linalg/products.h"
#include "ops/linalg/triangular.h"
#include "ops/nn/quantized_weights.h"

namespace jute::python {
namespace {

using jittor::mixed;

void bind_factorisations(Api& api) {
  api.module.def("_inv", linalg::inv)
      .def("_solve", linalg::solve)
      .def("_pinv", linalg::pinv)
      .def("_det", linalg::det)
      .def("_cholesky", [](const Var& x, Flag upper) { return linalg::cholesky(x, upper); })
      .def("_slogdet",
           [](const Var& x) {
             const auto [sign, log_abs] = linalg::slogdet(x);
             return std::pair(sign, log_abs);
           })
      .def("_qr",
           [](const Var& x) {
             const auto [q, r] = linalg::qr(x);
             return std::pair(q, r);
           })
      .def("_svd",
           [](const Var& x) {
             const auto [u, s, vh] = linalg::svd(x);
             return std::tuple(u, s, vh);
           })
      .def("_eig",
           [](const Var& x) {
             const auto [values, vectors] = linalg::eig(x);
             return std::pair(values, vectors);
           })
      .def("_eigh", [](const Var& x) {
        const auto [values, vectors] = linalg::eigh(x);
        return std::pair(values, vectors);
      });
  api.internal("_svdvals", linalg::svdvals);
  api.internal("_eigvalsh", linalg::eigvalsh);
  api.internal("_matrix_power", linalg::matrix_power);
  api.internal("_matrix_norm", [](const Var& x, linalg::NormOrder order, const Dims& dims, Flag keep) {
    return jittor::scalar_if_reduced(linalg::matrix_norm(x, order, dims, keep));
  });
  api.internal("_cond", linalg::cond);
  api.internal("_matrix_rank", linalg::matrix_rank, "x"_a, "atol"_a, "rtol"_a.none(), "hermitian"_a);
}

void bind_triangular(Api& api) {
  api.internal("_lu_factor", [](const Var& a) {
    const auto [factors, pivots, status] = linalg::lu_factor(a);
    return std::tuple(factors, pivots, status);
  });
  api.internal("_try_cholesky", [](const Var& a) {
    const auto [lower, status] = linalg::try_cholesky(a);
    return std::pair(lower, status);
  });
  api.internal("_row_order", linalg::row_order);
  api.internal("_lu_solve", linalg::lu_solve);
  api.internal("_solve_triangular", linalg::solve_triangular);
}

void bind_complex(Api& api) {
  api.internal("_view_as_complex", view_as_complex);
  api.internal("_view_as_real", view_as_real);
  api.internal("_polar", polar);
  api.internal("_fft", fft);
  api.internal("_ifft", ifft);
  api.internal("_rfft", rfft);
  api.internal("_irfft", irfft, "x"_a, "length"_a.none(), "dim"_a);
  api.internal(
      "_stft",
      [](const Var& x, std::int64_t n_fft, std::optional<std::int64_t> hop_length,
         std::optional<std::int64_t> win_length, const Var& window, Flag center,
         Flag onesided) { return stft(x, {n_fft, hop_length, win_length, window, center, onesided}); },
      "x"_a, "n_fft"_a, "hop_length"_a.none(), "win_length"_a.none(), "window"_a.none(), "center"_a, "onesided"_a);
}

TaggedVar einsum_of(std::string_view equation, const nb::args& operands) {
  const bool is_listed = operands.size() == 1 && lists_vars(operands[0]);
  std::vector<Var> vars;
  const Width width = width_of(operands);
  for (const nb::handle operand : is_listed ? nb::handle(operands[0]) : nb::handle(operands)) {
    vars.push_back(operand_var("einsum", operand, width));
  }
  return jittor::scalar_if_reduced(einsum(equation, vars).alias());
}

/// `dims` is how many of a's last axes meet b's first, or a pair that lists the axes of each.
Var contracted_over(const Var& a, const Var& b, nb::handle dims) {
  std::pair<Dims, Dims> axes;
  if (int count = 0; nb::try_cast(dims, count) && count >= 0 && count <= kMaxRank) {
    for (int k = 0; k < count; ++k) {
      axes.first.push_back(k - count);
      axes.second.push_back(k);
    }
  } else if (!nb::try_cast(dims, axes)) {
    refuse("tensordot", "dims is {}; expected a count of axes, or a pair of lists of them", nb::repr(dims).c_str());
  }
  return jittor::tensordot(a, b, axes.first, axes.second);
}

void bind_products(Api& api) {
  api.method("matmul", mixed(jittor::matmul), "a", "b"_a, R"(The matrix product. Leading axes broadcast, as in NumPy.

>>> jt.matmul([[1, 2], [3, 4]], [1, 10])
jt.Var([21 43], dtype=int32))");
  api.method("bmm", mixed(jittor::bmm), "a", "b"_a, R"(`matmul` of batches of matrices.

>>> jt.bmm([[[1, 2]]], [[[1], [10]]])
jt.Var([[[21]]], dtype=int32))");
  const NamedExample transposed[] = {
      {"matmul_transpose", R"(>>> jt.nn.matmul_transpose([[1, 2]], [[1, 10]])
jt.Var([[21]], dtype=int32))"},
      {"bmm_transpose", R"(>>> jt.nn.bmm_transpose([[[1, 2]]], [[[1, 10]]])
jt.Var([[[21]]], dtype=int32))"},
  };
  for (const auto& [name, example] : transposed) {
    api.internal(name, mixed(jittor::matmul_transpose), "a"_a, "b"_a,
                 docstring("`matmul` with the last two axes of b swapped.", example));
  }
  api.method("addmm", jittor::addmm, "c", "a"_a, "b"_a, "beta"_a = 1, "alpha"_a = 1, R"(beta * c + alpha * (a @ b).

>>> jt.addmm([100], [[1, 2]], [[1], [10]])
jt.Var([[121]], dtype=int32))");
  api.method("baddbmm", jittor::addmm, "input", "batch1"_a, "batch2"_a, "beta"_a = 1, "alpha"_a = 1,
             R"(`addmm` of batches of matrices.

>>> jt.baddbmm([100], [[[1, 2]]], [[[1], [10]]])
jt.Var([[[121]]], dtype=int32))");
  api.method("outer", jittor::outer, "x", "y"_a,
             R"(Each element of x times each of y, with the axes of x and then those of y.

>>> jt.outer([1, 2], [1, 10])
jt.Var([[ 1 10]
 [ 2 20]], dtype=int32))");
  api.method("cross", cross, "input", "other"_a, "dim"_a = -1,
             R"(The cross product of the vectors of size 3 along `dim`.

>>> jt.cross([1, 0, 0], [0, 1, 0])
jt.Var([0 0 1], dtype=int32))");
  api.method("kron", kron, "a", "b"_a, R"(The Kronecker product.

>>> jt.kron([1, 2], [1, 10])
jt.Var([ 1 10  2 20], dtype=int32))");
  api.method("tensordot", contracted_over, "a", "b"_a, "dims"_a = 2,
             R"(Sums products over the last `dims` axes of a and the first of b, or over a pair of lists of axes.

>>> jt.tensordot([[1, 2], [3, 4]], [[1, 0], [0, 1]])
jt.Var([5], dtype=int32))");
  api.internal("bilinear", jittor::bilinear, "in1"_a, "in2"_a, "weight"_a, "bias"_a = nb::none(),
               R"(in1 @ weight[k] @ in2 + bias[k] for each k, with vectors along the last axes.

>>> jt.nn.bilinear([1, 2], [3], [[[1], [10]]])
jt.Var([63], dtype=int32))");
  api.internal("linear", jittor::linear, "x"_a, "weight"_a, "bias"_a = nb::none(),
               R"(x [..., in] times `weight` [out, in], plus `bias`.

>>> jt.nn.linear([1, 2], [[1, 10]], [100])
jt.Var([121], dtype=int32))");
  api.internal(
      "quantize_groups",
      [](const Var& weight, int bits, std::int64_t group_size) {
        const auto [codes, scales] = quantize_groups(weight, bits, group_size);
        return std::tuple(codes, scales);
      },
      "weight"_a, "bits"_a = 8, "group_size"_a = 32,
      "The codes and scales of `weight` in 8 or 4 bits. Each `group_size` neighbours on the last axis share a scale."
      R"(

>>> jt.nn.quantize_groups([-4.0, 0.5, 1.0, 3.0], group_size=4)[0]
jt.Var([[-128   16   32   96]], dtype=int8))");
  api.internal(
      "dequantize_groups", dequantize_groups, "codes"_a, "scales"_a,
      "The float32 weights that `quantize_groups` stands for. int8 codes have 8 bits, and uint8 codes two of 4."
      R"(

>>> jt.nn.dequantize_groups(*jt.nn.quantize_groups([-4.0, 0.5, 1.0, 3.2], bits=4, group_size=4))
jt.Var([-4.   0.5  1.   3. ], dtype=float32))");
  api.internal("quantized_linear", quantized_linear, "x"_a, "codes"_a, "scales"_a, "bias"_a = nb::none(),
               "`linear` by the weights of `quantize_groups`, in float32. A CPU with VNNI may round x to 8 bits."
               R"(

>>> jt.nn.quantized_linear([1.0, 10.0], *jt.nn.quantize_groups([[4.0, 1.0]], group_size=2))
jt.Var([14.], dtype=float32))");
}

/// Gives the product `name` a last overload, which takes a ComplexNumber on either side.
void take_complex_numbers(Api& api, const char* name) {
  const auto product = [name](nb::handle a, nb::handle b, const nb::args& rest, const nb::kwargs& options) {
    static const nb::handle type = imported("jute._complex", "ComplexNumber");
    static const nb::handle lifted = imported("jute._complex", "product");
    if (!nb::isinstance(a, type) && !nb::isinstance(b, type)) throw nb::next_overload();
    return nb::borrow<nb::any>(lifted(name, a, b, *rest, **options));
  };
  api.module.def(name, product, "a"_a, "b"_a, "args"_a, "kwargs"_a, "The same, with a `ComplexNumber` on either side.");
}

}  // namespace

void bind_linalg(Api& api) {
  bind_factorisations(api);
  bind_triangular(api);
  bind_complex(api);
  bind_products(api);
  for (const char* name : {"matmul", "tensordot", "kron"}) take_complex_numbers(api, name);
  api.function(
      "einsum", einsum_of, "equation"_a, "operands"_a,
      "Sums of products in Einstein's notation, as NumPy's. Operands are contracted in pairs, the cheapest first."
      R"(

>>> jt.einsum("ij,j->i", jt.array([[1, 2], [3, 4]]), jt.array([1, 1]))
jt.Var([3 7], dtype=int32))");
}

}  // namespace jute::python
