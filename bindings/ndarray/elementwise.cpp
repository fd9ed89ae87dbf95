#include "bindings/ndarray/elementwise.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "bindings/glue/casters.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise_table.h"
#include "runtime/graph/node.h"

namespace jute::numpy {
namespace {

using namespace nb::literals;

/// An operand's type is its dtype, or one of three more for Python's int, float and complex, which are weak.
constexpr int kWeakInt = std::size(kDtypes), kWeakFloat = kWeakInt + 1, kWeakComplex = kWeakInt + 2;
constexpr int kTypes = kWeakComplex + 1;

nb::handle python_type(int type) {
  if (type < kWeakInt) return as_object(descr_of(static_cast<Dtype>(type)));
  PyTypeObject* const weak[] = {&PyLong_Type, &PyFloat_Type, &PyComplex_Type};
  return reinterpret_cast<PyObject*>(weak[type - kWeakInt]);
}

template <class Row>
auto function_named(std::span<const Row> table, std::string_view name) {
  const auto found = std::ranges::find_if(table, [&](const Row& row) { return row.has_name(name); });
  return found != table.end() ? found->function : nullptr;
}

/// Compares two expressions to the given depth.
bool is_same_value(const Node& a, const Node& b, int depth) {
  if (&a == &b) return true;
  if (depth == 0 || !a.is_pending() || a.operation.kind == Kind::opaque) return false;
  std::vector<std::int64_t> words_of_a, words_of_b;
  a.operation.encode(words_of_a);
  b.operation.encode(words_of_b);
  return words_of_a == words_of_b && a.dtype == b.dtype && a.shape == b.shape && a.arguments == b.arguments &&
         std::ranges::equal(a.operands, b.operands, [&](Node* x, Node* y) { return is_same_value(*x, *y, depth - 1); });
}

/// Whether NumPy's `ufunc` orders its operands. It orders complex numbers too, which jute's operators refuse.
bool orders(const nb::object& ufunc) {
  constexpr std::string_view kNames[] = {"less", "less_equal", "greater", "greater_equal", "maximum", "minimum"};
  return std::ranges::count(kNames, std::string_view(nb::str(ufunc.attr("__name__")).c_str())) > 0;
}

/// Returns the mask that every operand with axes is under, if there is one.
Var common_mask(std::span<PyObject* const> operands) {
  Var mask;
  for (PyObject* operand : operands) {
    const Array* array = maybe_masked_array_of(operand);
    if (array == nullptr ? !python::number_of(operand) : !array->mask.defined() && array->rank() > 0) return {};
    if (array == nullptr || !array->mask.defined()) continue;
    if (mask.defined() && !is_same_mask(mask, array->mask)) return {};
    mask = array->mask;
  }
  return mask;
}

bool is_masked(PyObject* operand) {
  const Array* array = maybe_masked_array_of(operand);
  return array != nullptr && array->mask.defined();
}

}  // namespace

/// An operand as a Var or a number, with its type. The type is negative if jute lacks it.
class Elementwise::Input {
 public:
  Input() = default;
  Input(nb::handle given, bool keeps_mask) {
    Array* array = keeps_mask ? maybe_masked_array_of(given) : array_of(given);
    const nb::handle plain = array != nullptr ? array->numpy_scalar : given;
    if (const std::optional<Scalar> value = plain.is_valid() ? python::number_of(plain) : std::nullopt) {
      number_ = *value;
      type_ = type_of_number(plain);
      return;
    }
    if (PyLong_Check(given.ptr())) return;  // It has more than 64 bits.
    const nb::object made = array == nullptr ? to_array(given) : nb::object();
    if (made.is_valid()) array = array_of(made);
    if (array == nullptr) return;
    var_ = array->value();
    type_ = static_cast<int>(array->dtype);
  }

  int type() const { return type_; }
  bool is_number() const { return !var_.defined(); }
  const Scalar& number() const { return number_; }

  const Var& as_var(Dtype dtype) {
    if (is_number()) return var_ = full({}, number_, dtype);
    return var_.dtype() == dtype ? var_ : var_ = cast(var_, dtype);
  }

 private:
  static int type_of_number(nb::handle number) {
    if (PyFloat_CheckExact(number.ptr())) return kWeakFloat;
    if (const python::TracedNumber* traced = python::traced_number_of(number)) return type_of_number(traced->value);
    if (PyBool_Check(number.ptr())) return static_cast<int>(Dtype::boolean);
    if (PyLong_Check(number.ptr())) return kWeakInt;
    if (const std::optional<Dtype> dtype = dtype_of_scalar(number)) return static_cast<int>(*dtype);
    if (PyArray_IsScalar(number.ptr(), Generic)) return -1;
    return PyFloat_Check(number.ptr()) ? kWeakFloat : kWeakComplex;
  }

  Var var_;
  Scalar number_ = 0;
  int type_ = -1;
};

Elementwise::Elementwise(nb::object ufunc, nb::handle kernel) : ufunc_(std::move(ufunc)) {
  const bool is_binary = nb::cast<int>(ufunc_.attr("nin")) == 2;
  loops_.resize(is_binary ? kTypes * kTypes : kTypes);
  if (!nb::isinstance<nb::str>(kernel)) {
    composed_ = nb::borrow(kernel);
  } else if (const auto name = nb::cast<std::string_view>(kernel); is_binary) {
    binary_ = function_named(binary_operators(), name);
  } else {
    unary_ = function_named(unary_operators(), name);
  }
  ensure(composed_.is_valid() || unary_ != nullptr || binary_ != nullptr, "a ufunc names an elementwise operator");
}

const Elementwise::Loop& Elementwise::loop_for(std::span<const Input> inputs) {
  Loop& loop = loops_[inputs[0].type() + (inputs.size() == 2 ? kTypes * inputs[1].type() : 0)];
  if (loop.is_resolved) return loop;
  nb::list types;
  for (const Input& input : inputs) types.append(python_type(input.type()));
  types.append(nb::none());
  const nb::object found = ufunc_.attr("resolve_dtypes")(nb::tuple(types));
  Loop resolved{.is_resolved = true, .is_supported = true};
  for (std::size_t k = 0; k <= inputs.size(); ++k) {
    const std::optional<Dtype> dtype = dtype_of(reinterpret_cast<PyArray_Descr*>(found[k].ptr()));
    resolved.is_supported &= dtype.has_value();
    (k < inputs.size() ? resolved.operands[k] : resolved.result) = dtype.value_or(Dtype::boolean);
  }
  resolved.is_supported &= !(is_complex(resolved.operands[0]) && orders(ufunc_));
  return loop = resolved;
}

Var Elementwise::value_of(std::span<PyObject* const> operands, Var& mask) {
  if (std::ranges::any_of(operands, is_masked)) mask = common_mask(operands);
  std::array<Input, 2> room;
  const std::span inputs = std::span(room).first(operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    inputs[k] = Input(operands[k], mask.defined());
    if (inputs[k].type() < 0) return {};
  }
  const Loop& loop = loop_for(inputs);
  if (!loop.is_supported) return {};
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const bool compares = loop.result == Dtype::boolean && binary_ != nullptr;
    if (inputs[k].type() == kWeakInt && !compares && !inputs[k].number().fits(loop.operands[k])) {
      throw OverflowError(fmt::format("Python integer {} out of bounds for {}", nb::repr(operands[k]).c_str(),
                                      name_of(loop.operands[k])));
    }
  }

  if (unary_ != nullptr) return cast(unary_(inputs[0].as_var(loop.operands[0])), loop.result);
  if (binary_ != nullptr) {
    const auto& [left, right] = loop.operands;
    if (binary_ == static_cast<decltype(binary_)>(pow) && is_integer(right) && inputs[1].is_number() &&
        inputs[1].number().to_double() < 0) {
      throw ValueError("Integers to negative integer powers are not allowed.");
    }
    // The operator makes more of a number than of a constant, as of the 2 in x ** 2.
    const auto operand = [&](std::size_t k) {
      const bool stays_number = inputs[k].is_number() && !inputs[1 - k].is_number() && left == right &&
                                !is_half(left) && (left != Dtype::boolean || inputs[k].type() == kWeakInt);
      return stays_number ? Operand(inputs[k].number()) : Operand(inputs[k].as_var(loop.operands[k]));
    };
    const Operand a = operand(0);
    return cast(binary_(a, operand(1)), loop.result);
  }
  nb::list arrays;
  for (std::size_t k = 0; k < inputs.size(); ++k) arrays.append(wrap_array(inputs[k].as_var(loop.operands[k])));
  const nb::object result = composed_(*arrays);
  return converted(checked_array(result).value(), loop.result);
}

nb::object Elementwise::record(std::span<PyObject* const> operands) {
  const Recording recording;
  Var mask;
  Var value = value_of(operands, mask);
  if (!value.defined()) return {};
  return mask.defined() ? wrap_masked(std::move(value), std::move(mask)) : wrap_result(std::move(value));
}

bool Elementwise::record_in_place(nb::handle target, nb::handle operand) {
  const Recording recording;
  Var mask;
  const Var value = value_of(std::array{target.ptr(), operand.ptr()}, mask);
  if (!value.defined()) return false;
  Array& array = *maybe_masked_array_of(target);
  if (value.dtype() != array.dtype) {
    const nb::handle own = as_object(descr_of(array.dtype)), made = as_object(descr_of(value.dtype()));
    ufunc_.attr("resolve_dtypes")(nb::make_tuple(made, made, own), "casting"_a = "same_kind");
  }
  if (value.shape() != array.view.shape) {
    throw ValueError(fmt::format("non-broadcastable output operand with shape {} doesn't match the broadcast shape {}",
                                 to_string(array.view.shape), to_string(value.shape())));
  }
  array.write(value);
  return true;
}

bool is_same_mask(const Var& a, const Var& b) {
  constexpr int kDepth = 8;
  return is_same_value(*a.node(), *b.node(), kDepth);
}

nb::object wrap_masked(Var value, Var mask) {
  nb::object result = wrap_array(std::move(value));
  maybe_masked_array_of(result)->mask = std::move(mask);
  return result;
}

}  // namespace jute::numpy
