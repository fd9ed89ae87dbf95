#include "runtime/nan_check.h"

#include <fmt/core.h>

#include <string>

#include "runtime/data.h"
#include "runtime/graph/node.h"
#include "runtime/process/embedder.h"

namespace jute {
namespace {

bool holds_nan(const Var& x) {
  if (!is_float(x.dtype()) || x.numel() == 0) return false;
  const Var is_nan = record({.kind = Kind::elementwise, .prim = Prim::not_equal}, Dtype::boolean, x.shape(), {&x, &x});
  const Operation any{.kind = Kind::reduce, .combine = Combine::bitwise_or, .axes = Axes::all(x.node()->shape.rank())};
  return *static_cast<const bool*>(read(record(any, Dtype::boolean, {1}, {&is_nan})).get());
}

}  // namespace

void check_for_new_nan(const Operation& operation, const Var& result, const Operands& operands) {
  if (operands.empty() || !holds_nan(result)) return;
  std::string types;
  for (const Var* operand : operands) {
    if (holds_nan(*operand)) return;
    types +=
        fmt::format("{}{}{}", types.empty() ? "" : " and ", name_of(operand->dtype()), to_string(operand->shape()));
  }
  const std::string site = embedder().call_site();
  throw FloatingPointError(fmt::format(
      "{}{}{} made a NaN from {}", site, site.empty() ? "" : ": ",
      operation.kind == Kind::elementwise ? primitive(operation.prim).name : name_of(operation.kind), types));
}

}  // namespace jute
