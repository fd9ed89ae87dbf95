#include "bindings/ndarray/operators.h"

#include <string_view>
#include <utility>
#include <vector>

#include "bindings/glue/casters.h"
#include "ops/ops.h"

namespace jute::numpy {
namespace {

using Given = nb::handle;

Var value(Given array) { return checked_array(array).value(); }

std::vector<Var> values(const nb::sequence& arrays) {
  std::vector<Var> vars;
  for (const Given array : arrays) vars.push_back(value(array));
  return vars;
}

nb::tuple wrap_arrays(const std::vector<Var>& vars) {
  nb::list arrays;
  for (const Var& var : vars) arrays.append(wrap_array(var));
  return nb::tuple(arrays);
}

Dtype dtype(Given descr) {
  const std::optional<Dtype> found =
      PyArray_DescrCheck(descr.ptr()) ? dtype_of(reinterpret_cast<PyArray_Descr*>(descr.ptr())) : std::nullopt;
  if (!found) throw nb::type_error("jute.numpy lacks this dtype");
  return *found;
}

KeepDims keep(bool keepdims) { return keepdims ? KeepDims::yes : KeepDims::no; }

/// `leading` whole axes, and then index arrays and masks.
std::vector<Subscript> subscripts_of(int leading, const nb::sequence& arrays) {
  std::vector<Subscript> subscripts(leading, Slice());
  for (const Given array : arrays) subscripts.emplace_back(value(array));
  return subscripts;
}

class Binder {
 public:
  explicit Binder(nb::module_& module) : module_(module) {}

  Binder& operator()(const char* name, auto function) {
    module_.def(name, function, nb::call_guard<Recording>());
    return *this;
  }

 private:
  nb::module_& module_;
};

void bind_making(Binder& bind) {
  bind("full", [](const Shape& shape, Scalar fill, Given type) { return wrap_array(full(shape, fill, dtype(type))); });
  bind("index", [](const Shape& shape, int axis, Given type) { return wrap_array(index(shape, axis, dtype(type))); });
  bind("astype", [](Given x, Given type) {
    const Var result = converted(value(x), dtype(type));
    return checked_array(x).is_scalar ? wrap_result(result) : wrap_array(result);
  });
  bind("result", [](Given x) { return wrap_result(value(x)); });
  bind("unmasked", [](Given x) -> nb::object {
    Array* array = maybe_masked_array_of(x);
    if (array == nullptr || !array->mask.defined()) return nb::none();
    return wrap_arrays({array->value(), array->mask});
  });
  bind("where", [](Given mask, Given yes, Given no) { return wrap_array(where(value(mask), value(yes), value(no))); });
  bind("complex", [](Given real, Given imag) { return wrap_result(make_complex(value(real), value(imag))); });
}

void bind_moving(Binder& bind) {
  bind("concat", [](const nb::sequence& parts, int axis) { return wrap_array(concat(values(parts), axis)); });
  bind("roll", [](Given x, const Dims& shifts, const Dims& axes) { return wrap_array(roll(value(x), shifts, axes)); });
  bind("pad", [](Given x, const Dims& widths, std::string_view mode, Scalar fill) {
    return wrap_array(pad(value(x), widths, mode, fill));
  });
  bind("repeat",
       [](Given x, Given counts, int axis) { return wrap_array(repeat_each(value(x), value(counts), axis)); });
  bind("gather", [](Given x, int leading, const nb::sequence& indices) {
    return wrap_result(getitem(value(x), subscripts_of(leading, indices)));
  });
  bind("scatter", [](Given x, int leading, const nb::sequence& indices, Given source, std::string_view combine) {
    return wrap_array(setitem(value(x), subscripts_of(leading, indices), value(source), combine));
  });
}

void bind_reducing(Binder& bind) {
  bind("reduce", [](Given x, std::string_view combine, const Dims& axes, bool keepdims) {
    return wrap_result(reduce(value(x), combine, axes, keep(keepdims)));
  });
  bind("arg_reduce", [](Given x, std::string_view combine, int axis, bool keepdims) {
    return wrap_result(cast(arg_reduce(value(x), combine, axis, keep(keepdims)).indices, Dtype::int64));
  });
  bind("scan", [](Given x, std::string_view combine, int axis) {
    const Var given = value(x);
    if (combine == "add" || combine == "multiply") {
      return wrap_array(cast((combine == "add" ? cumsum : cumprod)(given, axis), given.dtype()));
    }
    return wrap_array((combine == "maximum" ? cummax : cummin)(given, axis).values);
  });
  bind("sort", [](Given x, int axis, bool descending) { return wrap_array(sort(value(x), axis, descending).values); });
  bind("argsort", [](Given x, int axis, bool descending) {
    return wrap_array(cast(sort(value(x), axis, descending).indices, Dtype::int64));
  });
  bind("nonzero", [](Given x) { return wrap_arrays(where(value(x), Dtype::int64)); });
  bind("searchsorted", [](Given sorted, Given x, bool right) {
    return wrap_result(cast(searchsorted(value(sorted), value(x), right), Dtype::int64));
  });
}

void bind_algebra(Binder& bind) {
  bind("matmul",
       [](Given a, Given b) { return wrap_result(matmul(checked_array(a).factor(), checked_array(b).factor())); });
  bind("einsum", [](std::string_view equation, const nb::sequence& operands) {
    return wrap_result(einsum(equation, values(operands)));
  });
  bind("inv", [](Given a) { return wrap_array(linalg::inv(value(a))); });
  bind("pinv", [](Given a) { return wrap_array(linalg::pinv(value(a))); });
  bind("det", [](Given a) { return wrap_result(linalg::det(value(a))); });
  bind("solve", [](Given a, Given b) { return wrap_array(linalg::solve(value(a), value(b))); });
  bind("cholesky", [](Given a, bool upper) { return wrap_array(linalg::cholesky(value(a), upper)); });
  bind("slogdet", [](Given a) {
    const auto [sign, log_abs] = linalg::slogdet(value(a));
    return wrap_arrays({sign, log_abs});
  });
  bind("qr", [](Given a) {
    const auto [q, r] = linalg::qr(value(a));
    return wrap_arrays({q, r});
  });
  bind("svd", [](Given a) {
    const auto [u, s, vh] = linalg::svd(value(a));
    return wrap_arrays({u, s, vh});
  });
  bind("eigh", [](Given a) {
    const auto [eigenvalues, eigenvectors] = linalg::eigh(value(a));
    return wrap_arrays({eigenvalues, eigenvectors});
  });
  bind("fft", [](Given x, int axis) { return wrap_array(fft(value(x), axis)); });
  bind("ifft", [](Given x, int axis) { return wrap_array(ifft(value(x), axis)); });
  bind("rfft", [](Given x, int axis) { return wrap_array(rfft(value(x), axis)); });
  bind("irfft", [](Given x, int axis, std::int64_t length) { return wrap_array(irfft(value(x), length, axis)); });
}

void bind_gradients(Binder& bind) {
  bind("as_target", [](Given x) {
    // Inside another `grad`, the target must keep its history, so that the gradient has a gradient.
    Var target = value(x);
    no_grad() = false;
    target = target.requires_grad() ? target.alias() : target.detached();
    target.mark_as_target();
    return checked_array(x).is_scalar ? wrap_result(target) : wrap_array(target);
  });
  bind("stop_gradient", [](Given x) { return wrap_result(value(x).stopped()); });
  bind("grad", [](Given loss, const nb::sequence& targets) { return wrap_arrays(grad(value(loss), values(targets))); });
}

}  // namespace

void bind_operators(nb::module_& module) {
  Binder bind(module);
  for (const auto family : {bind_making, bind_moving, bind_reducing, bind_algebra, bind_gradients}) family(bind);
}

}  // namespace jute::numpy
