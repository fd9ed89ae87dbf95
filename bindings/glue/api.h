/// Defines an operator once, for all the forms in which Python calls it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/glue/casters.h"

namespace jute::python {

using namespace nb::literals;

/// A result that Python gets as a tuple of Vars.
using VarTuple = nb::typed<nb::tuple, Var, nb::ellipsis>;
VarTuple tuple_of(const std::vector<Var>& vars);

/// Joins a description that several operators share and the example of one of them.
std::string docstring(std::string_view description, std::string_view example);

/// Rows for operators that share a description.
struct NamedExample {
  const char* name;
  const char* example;
};
template <class Op>
struct FamilyMember {
  const char* name;
  Op* op;
  const char* example;
};

namespace detail {

/// Whether `result` has the same node as an argument.
template <class Argument>
bool shares(const Var& result, const Argument& argument) {
  if constexpr (std::is_base_of_v<Var, Argument>) {
    return result.node() == argument.node();
  } else if constexpr (std::is_base_of_v<Operand, Argument>) {
    return !argument.is_number() && shares(result, argument.var());
  } else if constexpr (std::is_same_v<Argument, std::vector<Var>>) {
    return std::ranges::any_of(argument, [&](const Var& operand) { return shares(result, operand); });
  } else {
    return false;
  }
}

/// Whether `result` is an argument that is a scalar.
inline bool is_scalar(const Var& result, const TaggedVar& argument) {
  return argument.is_scalar && shares(result, argument);
}
bool is_scalar(const Var& /*result*/, const auto& /*other_argument*/) { return false; }

/// nanobind takes a docstring only as a C string, which it copies.
inline const char* for_nanobind(const std::string& doc) { return doc.c_str(); }
template <class Detail>
const Detail& for_nanobind(const Detail& detail) {
  return detail;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's expression.
}

/// Cuts the example off a docstring, and passes any other detail on.
template <class Detail>
auto without_example(const Detail& detail) {
  if constexpr (std::is_convertible_v<const Detail&, std::string_view>) {
    const std::string_view doc = detail;
    return std::string(doc.substr(0, doc.find("\n\n>>>")));
  } else {
    return detail;
  }
}

/// Calls an operator for Python. The lock keeps other threads from repointing an operand meanwhile. An operator with
/// nothing to do returns its operand. That result is aliased, because each Python Var needs its own gradient flag,
/// and it keeps the operand's tag.
template <class Op, class... Arguments>
auto call(const Op& op, const Arguments&... arguments) {
  const GraphLock lock;
  if constexpr (std::is_base_of_v<Var, decltype(op(arguments...))>) {
    TaggedVar result = op(arguments...);
    if ((shares(result, arguments) || ...)) {
      result = {result.alias(), result.is_scalar || (is_scalar(result, arguments) || ...)};
    }
    return result;
  } else {
    return op(arguments...);
  }
}

/// The type under which nanobind sees a parameter. A dtype stays unchecked until the call, so that the error for a bad
/// one can name the operator.
template <class Parameter>
using Given = std::conditional_t<std::is_same_v<Parameter, Dtype> || std::is_same_v<Parameter, std::optional<Dtype>>,
                                 Unchecked<Parameter>, Parameter>;

template <class Argument>
const Argument& checked(std::string_view /*op*/, const Argument& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's expression.
}
template <class Parameter>
Parameter checked(std::string_view op, const Unchecked<Parameter>& argument) {
  if (argument.given.is_none()) return {};
  return checked_dtype(op, argument.given);
}

/// Wraps an operator, a function or a lambda, in the callables that nanobind binds.
template <class Op>
struct Forms : Forms<decltype(&Op::operator())> {};

template <class Result, class Lambda, class... Arguments>
struct Forms<Result (Lambda::*)(Arguments...) const> : Forms<Result (*)(Arguments...)> {};

template <class Result, class First, class... Rest>
struct Forms<Result (*)(First, Rest...)> {
  static auto pure(std::string name, auto op) {
    return [name = std::move(name), op = std::move(op)](jittor::Tagged<First> first, Given<Rest>... rest) {
      return call(op, first, checked(name, rest)...);
    };
  }
  static auto in_place(auto op) {
    return [op](Updated self, Rest... rest) {
      self.handle->update([&](const TaggedVar& x) { return call(op, x, rest...); });
      return nb::borrow<nb::typed<nb::object, Var>>(self.object);
    };
  }
};

}  // namespace detail

/// Adds operators to the module and to the class Var.
///
/// `details` are nanobind's: the arguments' names and defaults, then the docstring. Where there is a method, `first`
/// names the function's first argument, and `details` the others. An operator's docstring ends with an example, which
/// tests/ops/test_table.py runs with floats printed to four places.
class Api {
 public:
  Api(nb::module_ module, nb::class_<Handle> var) : module(std::move(module)), var(std::move(var)) {}

  /// Binds `_core.name(...)` only, for `jute.nn` or another module of the package to use.
  template <class Op>
  void internal(const char* name, Op op, const auto&... details) {
    module.def(name, detail::Forms<Op>::pure(name, std::move(op)), detail::for_nanobind(details)...);
  }

  /// Binds `jt.name(...)`.
  void function(const char* name, auto op, const auto&... details) {
    internal(name, std::move(op), details...);
    publish(name);
  }

  /// Binds `jt.name(x, ...)` and `x.name(...)`.
  template <class Op>
  void method(const char* name, Op op, const char* first, const auto&... details) {
    function(name, op, nb::arg(first), details...);
    var.def(name, detail::Forms<Op>::pure(name, op), detail::for_nanobind(details)...);
  }

  /// Binds what `method` does, and also `jt.name_(x, ...)` and `x.name_(...)`, which assign the result to x.
  template <class Op>
  void modifier(const char* name, Op op, const char* first, const auto&... details) {
    method(name, op, first, details...);
    const std::string in_place = std::string(name) + "_";
    module.def(in_place.c_str(), detail::Forms<Op>::in_place(op), nb::arg(first),
               detail::for_nanobind(detail::without_example(details))...);
    var.def(in_place.c_str(), detail::Forms<Op>::in_place(op),
            detail::for_nanobind(detail::without_example(details))...);
    publish(in_place.c_str());
  }

  /// Adds `name` to the extension's `__all__`, and so to the package's top level.
  void publish(const char* name);

  nb::module_ module;
  nb::class_<Handle> var;
};

}  // namespace jute::python
