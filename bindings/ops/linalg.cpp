/// Linear algebra, einsum, complex arithmetic and Fourier transforms.
#include <nanobind/stl/tuple.h>

#include "bindings/glue/api.h"
#include "bindings/glue/callback.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/factorize.h"
#include "ops/linalg/factorize_routines.h"
#include "ops/linalg/fft.h"

namespace nanobind::detail {

/// A ComplexNumber, or data for a real tensor.
template <>
struct type_caster<jute::Complex> : jute::python::LateCaster<jute::Complex> {
  using Value = jute::Complex;
  static constexpr auto Name = io_name("jute._complex.ComplexNumber | jute._typing.Data", "typing.Any");

  static handle python_class() {
    static const handle type = jute::python::imported("jute._complex", "ComplexNumber");
    return type;
  }
  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    see(object, cleanup);
    return true;
  }
  explicit operator jute::Complex() const {
    if (isinstance(source, python_class())) {
      return view_as_complex(cast<jute::python::Handle&>(source.attr("value")).var());
    }
    return {jute::python::operand_var("array", source, width())};
  }
  static handle from_cpp(const jute::Complex& z, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return (z.is_complex() ? python_class()(view_as_real(z), none(), true) : cast(z.real)).release();
    } catch (...) {
      jute::python::raise_in_python();
      return {};
    }
  }
};

}  // namespace nanobind::detail

namespace jute::python {
namespace {

using linalg::routines::Tensors;

void with_lapack(const char* routine, Tensors inputs, Tensors outputs) {
  const nb::gil_scoped_acquire gil;
  call_with_arrays(nb::module_::import_("jute._lapack").attr(routine), inputs, outputs);
}

void bind_factorisations(Api& api) {
  linalg::routines::spectral() = {
      .svd = [](Tensors inputs, Tensors outputs) { with_lapack("svd", inputs, outputs); },
      .eigh = [](Tensors inputs, Tensors outputs) { with_lapack("eigh", inputs, outputs); },
      .eig = [](Tensors inputs, Tensors outputs) { with_lapack("eig", inputs, outputs); },
  };
  api.module.def("_inv", [](const Complex& x) { return linalg::inv(x); })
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
           [](const Complex& x) {
             const auto [q, r] = linalg::qr(x);
             return std::pair(q, r);
           })
      .def("_svd",
           [](const Complex& x) {
             const auto [u, s, vh] = linalg::svd(x);
             return std::tuple(u, s, vh);
           })
      .def("_eig",
           [](const Complex& x) {
             const auto [values, vectors] = linalg::eig(x);
             return std::pair(values, vectors);
           })
      .def("_eigh", [](const Var& x) {
        const auto [values, vectors] = linalg::eigh(x);
        return std::pair(values.real, vectors.real);
      });
}

void bind_complex(Api& api) {
  api.module.def("_complex_add", [](const Complex& a, const Complex& b) { return a + b; })
      .def("_complex_subtract", [](const Complex& a, const Complex& b) { return a - b; })
      .def("_complex_multiply", [](const Complex& a, const Complex& b) { return a * b; })
      .def("_complex_divide", [](const Complex& a, const Complex& b) { return a / b; })
      .def("_complex_matmul", [](const Complex& a, const Complex& b) { return matmul(a, b); })
      .def("_complex_exp", [](const Complex& z) { return exp(z); })
      .def("_complex_abs", [](const Complex& z) { return abs(z); })
      .def("_polar", polar);
  api.internal("_fft", fft);
  api.internal("_ifft", ifft);
  api.internal("_rfft", rfft);
  api.internal("_irfft", irfft, "packed"_a, "length"_a.none(), "dim"_a);
  api.internal(
      "_stft",
      [](const Var& x, std::int64_t n_fft, std::optional<std::int64_t> hop_length,
         std::optional<std::int64_t> win_length, const Var& window, Flag center,
         Flag onesided) { return stft(x, {n_fft, hop_length, win_length, window, center, onesided}); },
      "x"_a, "n_fft"_a, "hop_length"_a.none(), "win_length"_a.none(), "window"_a.none(), "center"_a, "onesided"_a);
}

Var einsum_of(std::string_view equation, const nb::args& operands) {
  // As in PyTorch, the operands may also come as one list of Vars.
  const nb::object first = operands.size() == 1 ? nb::borrow(operands[0]) : nb::none();
  const bool is_list = nb::isinstance<nb::list>(first) || nb::isinstance<nb::tuple>(first);
  const bool is_listed = is_list && nb::len(first) > 0 && handle_of(first[0]) != nullptr;
  std::vector<Var> vars;
  const Width width = width_of(operands);
  for (const nb::handle operand : is_listed ? first : nb::object(operands)) {
    vars.push_back(operand_var("einsum", operand, width));
  }
  return einsum(equation, vars).alias();
}

}  // namespace

void bind_linalg(Api& api) {
  bind_factorisations(api);
  bind_complex(api);
  api.function(
      "einsum", einsum_of, "equation"_a, "operands"_a,
      "Sums of products in Einstein's notation, as NumPy's. Operands are contracted in pairs, the cheapest first."
      R"(

>>> jt.einsum("ij,j->i", jt.array([[1, 2], [3, 4]]), jt.array([1, 1]))
jt.Var([3 7], dtype=int32))");
}

}  // namespace jute::python
