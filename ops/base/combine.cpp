#include "ops/base/combine.h"

#include <utility>

#include "ops/base/checks.h"

namespace jute {

std::optional<NamedCombine> combine_named(std::string_view name) {
  using enum Combine;
  static constexpr std::pair<std::string_view, NamedCombine> kCombines[] = {
      {"void", {assign}},
      {"add", {add}},
      {"sum", {add}},
      {"multiply", {multiply}},
      {"mul", {multiply}},
      {"prod", {multiply}},
      {"product", {multiply}},
      {"maximum", {maximum}},
      {"max", {maximum}},
      {"minimum", {minimum}},
      {"min", {minimum}},
      {"bitwise_and", {bitwise_and}},
      {"bitwise_or", {bitwise_or}},
      {"bitwise_xor", {bitwise_xor}},
      {"logical_and", {bitwise_and, true}},
      {"logical_or", {bitwise_or, true}},
      {"logical_xor", {bitwise_xor, true}},
  };
  for (const auto& [known, combine] : kCombines) {
    if (known == name) return combine;
  }
  return std::nullopt;
}

NamedCombine checked_combine(std::string_view op, std::string_view name, Dtype dtype) {
  const std::optional<NamedCombine> named = combine_named(name);
  if (!named) {
    refuse(op,
           "cannot combine by '{}'; expected add, multiply, maximum, minimum, or a logical_ or bitwise_ and, or, xor",
           name);
  }
  if (name.starts_with("bitwise") && is_inexact(dtype)) {
    refuse<TypeError>(op, "{} takes integers or bools, not {}", name, name_of(dtype));
  }
  return *named;
}

Combine checked_extreme(std::string_view op, std::string_view name, std::string_view others) {
  const std::optional<NamedCombine> named = combine_named(name);
  if (!named || (named->combine != Combine::maximum && named->combine != Combine::minimum)) {
    refuse(op, "op is '{}'; expected maximum or minimum{}", name, others);
  }
  return named->combine;
}

}  // namespace jute
