/// Converts between the runtime's Arguments and the C++ types of a constructor's parameters.
#pragma once

#include "codegen_templates/custom/host.h"
#include "codegen_templates/custom/operator_abi.h"

namespace jute::code_abi {

template <class Type, class = void>
inline constexpr bool kIsContainer = false;
template <class Type>
inline constexpr bool kIsContainer<Type, decltype(void(Type().begin()))> = true;
template <class Type>
inline constexpr bool kIsText = __is_class(Type) && __is_constructible(Type, const char*);

/// Returns whether `given` suits the type of `value`.
template <class Type>
bool convert(const Argument& given, Type& value) {
  using Kind = Argument::Kind;
  if constexpr (__is_same(Type, jittor::Var*) || __is_same(Type, const jittor::Var*)) {
    value = given.var;
    return given.kind == Kind::var || given.kind == Kind::none;
  } else if constexpr (__is_floating_point(Type)) {
    value = given.kind == Kind::real ? given.real : static_cast<double>(given.integer);
    return given.kind == Kind::real || given.kind == Kind::integer;
  } else if constexpr (__is_integral(Type) || __is_enum(Type)) {
    value = static_cast<Type>(given.integer);
    return given.kind == Kind::integer && (__is_same(Type, bool) || static_cast<long long>(value) == given.integer);
  } else if constexpr (kIsText<Type> || __is_same(Type, const char*)) {
    if (given.kind == Kind::text) value = given.text;
    return given.kind == Kind::text;
  } else {
    static_assert(kIsContainer<Type>, "a parameter must be a Var*, a number, a string, or a vector of them");
    if (given.kind == Kind::none) return true;
    // One number is a shape of one axis.
    const bool is_size = __is_same(Type, jittor::NanoVector) && given.kind == Kind::integer;
    for (const Argument& item : is_size ? List<const Argument>{&given, 1} : given.list) {
      typename Type::value_type element{};
      if (!convert(item, element)) return false;
      value.push_back(element);
    }
    return is_size || given.kind == Kind::list;
  }
}

/// Hands the arguments to one constructor's parameters in turn, by position and then by name, as Python does.
class Binder {
 public:
  explicit Binder(List<const Argument> arguments) : arguments_(arguments) {}

  /// `fallback` is the parameter's default, if it has one.
  template <class Parameter, class... Default>
  __remove_cvref(Parameter) take(const char* name, Default... fallback) {
    __remove_cvref(Parameter) value{};
    if (const Argument* given = next(name)) {
      ++taken_;
      fits_ = convert(*given, value) && fits_;
    } else if constexpr (sizeof...(Default) == 0) {
      fits_ = false;
    } else {
      value = (fallback, ...);
    }
    return value;
  }

  /// Whether every parameter has a value, and every argument has been taken.
  bool fits() const { return fits_ && taken_ == arguments_.size(); }

 private:
  const Argument* next(const char* name) {
    const int position = position_++;
    if (position < arguments_.size() && *arguments_.items[position].name == '\0') return arguments_.items + position;
    for (const Argument& argument : arguments_) {
      if (*name != '\0' && __builtin_strcmp(argument.name, name) == 0) return &argument;
    }
    return nullptr;
  }

  List<const Argument> arguments_;
  int position_ = 0, taken_ = 0;
  bool fits_ = true;
};

/// An Argument that owns the items of its list. Text stays in the value that it was made from.
struct OwnedArgument : Argument {
  template <class Type>
  explicit OwnedArgument(const Type& value) {
    if constexpr (__is_convertible(Type, jittor::Var*)) {
      var = value;
      kind = var != nullptr ? Kind::var : Kind::none;
    } else if constexpr (__is_arithmetic(Type)) {
      kind = __is_floating_point(Type) ? Kind::real : Kind::integer;
      __is_floating_point(Type) ? void(real = value) : void(integer = value);
    } else if constexpr (__is_same(Type, jittor::NanoString)) {
      kind = Kind::text;
      text = value.to_cstring();
    } else if constexpr (kIsText<Type>) {
      kind = Kind::text;
      text = value.c_str();
    } else {
      static_assert(kIsText<typename Type::value_type> || !kIsContainer<typename Type::value_type>, "a list of lists");
      auto* const items = new Argument[value.size()];
      kind = Kind::list;
      list.items = items;
      for (const auto& item : value) items[list.count++] = OwnedArgument(item);
    }
  }
  OwnedArgument(const OwnedArgument&) = delete;
  OwnedArgument& operator=(const OwnedArgument&) = delete;
  ~OwnedArgument() { delete[] list.items; }
};

template <class... Types>
jittor::Var* apply(const char* name, const Types&... values) {
  return [name](const auto&... owned) {
    const Argument arguments[] = {owned..., Argument()};  // An array may not be empty.
    return or_stop(current().request->graph->apply(name, {arguments, sizeof...(owned)}));
  }(OwnedArgument(values)...);
}

}  // namespace jute::code_abi
