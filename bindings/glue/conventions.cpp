#include "bindings/glue/conventions.h"

#include <fmt/core.h>

namespace jute::python {

Dims for_each_axis(std::string_view op, const Dims& given, int axes) {
  if (given.size() != 1 && given.size() != axes) {
    throw ValueError(fmt::format("{}: got {} sizes for {} axes", op, given.size(), axes));
  }
  Dims all = given;
  while (all.size() < axes) all.push_back(given[0]);
  return all;
}

}  // namespace jute::python
