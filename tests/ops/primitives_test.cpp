/// Catches the steps that are easy to forget when a primitive or an elementwise operator is added.
#include <set>
#include <string_view>

#include "ops/core/elementwise_table.h"
#include "ops/core/nodes.h"
#include "ops/ops.h"
#include "tests/catch.h"

namespace jute {
namespace {

TEST_CASE("every primitive of floats has a gradient rule that reads only what its row declares", "[ops]") {
  for (const Primitive& row : kPrimitives) {
    if (row.typing != Typing::floating && row.typing != Typing::number) continue;
    CAPTURE(row.name);
    const Var x = array<float>({0.5});
    Operands operands;
    for (int position = 0; position < row.arity; ++position) operands.push_back(&x);
    CHECK_NOTHROW(grad(elementwise(row.name, row.id, Dtype::float32, operands) + x, x));
  }
}

TEST_CASE("no two elementwise operators share a name", "[ops]") {
  std::set<std::string_view> names;
  const auto add_names = [&](const auto& op) {
    CAPTURE(op.name);
    CHECK(names.insert(op.name).second);
    if (!op.alias.empty()) CHECK(names.insert(op.alias).second);
  };
  for (const UnaryOperator& op : unary_operators()) add_names(op);
  for (const BinaryOperator& op : binary_operators()) add_names(op);
}

}  // namespace
}  // namespace jute
