/// Binds the functions that create a Var, which share PyTorch's keyword options.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "bindings/glue/api.h"

namespace jute::python {

using Maker = Var (*)(const Shape&, Dtype);
using MaybeDtype = std::optional<Dtype>;

/// Calls `make` for `f(2, 3)`, `f((2, 3))` or `f((2, 3), "int32")`.
Var make_from(const char* name, Maker make, const nb::args& arguments, Dtype dtype);

namespace detail {

/// Applies the keyword options to the `result` of the function `name`.
nb::object with_options(const std::string& name, TaggedVar&& result, const nb::kwargs& options);

template <class Result, class... Arguments>
auto taking_options(std::string name, const auto& make, std::function<Result(Arguments...)>* /*signature*/) {
  return [name = std::move(name), make](Arguments... arguments, const nb::kwargs& options) {
    return nb::borrow<nb::typed<nb::object, Var>>(with_options(name, make(arguments...), options));
  };
}

}  // namespace detail

/// Binds `jt.name(..., device=None, requires_grad=None, out=None, layout=None, pin_memory=None)`.
void creator(Api& api, const std::string& name, const auto& make, const std::string& doc, const auto&... arguments) {
  using Signature = decltype(std::function(make));
  std::string whole = doc;
  whole.insert(std::min(doc.find("\n\n"), doc.size()),  // Before the example.
               " It also takes `device`, `requires_grad` and `out`, and ignores `layout` and `pin_memory`.");
  api.function(name.c_str(), detail::taking_options(name, make, static_cast<Signature*>(nullptr)), arguments...,
               "options"_a, whole);
}

}  // namespace jute::python
