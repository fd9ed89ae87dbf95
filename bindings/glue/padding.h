/// Converts Python's forms of a padding argument to a Padding.
#pragma once

#include "bindings/glue/casters.h"
#include "ops/base/padding.h"

/// Accepts a name such as "same", widths, or a pair (before, after) for each axis.
template <>
struct nanobind::detail::type_caster<jute::Padding> {
  NB_TYPE_CASTER(jute::Padding, const_name("jute._typing.Padding"))

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (jute::Dims widths; !PyUnicode_Check(object.ptr()) && jute::python::read_dims(object, widths)) {
      value = widths;
      return true;
    }
    if (std::string_view name; nanobind::try_cast(object, name)) {
      value = jute::Padding(name);
      return true;
    }
    std::vector<std::pair<std::int64_t, std::int64_t>> pairs;
    if (!nanobind::try_cast(object, pairs)) return false;
    jute::Margins margins;
    for (const auto& [before, after] : pairs) {
      margins.before.push_back(before);
      margins.after.push_back(after);
    }
    value = margins;
    return true;
  }
};
