#include "jit/backend/loop_builder.h"
#include "jit/ir/error.h"
#include "tests/catch.h"

namespace jute::jit {
namespace {

TEST_CASE("a definition is hoisted out of the loops that it does not vary in", "[loops]") {
  LoopBuilder builder;
  const Code size = builder.size(7);
  builder.for_loop("k", literal(0), size, literal(1), Axes::only(0), [&](const Code& i) {
    builder.for_loop("j", literal(0), size, literal(1), Axes::only(1), [&](const Code& j) {
      const Code row = builder.define_in(builder.scope_for(Axes::only(0)), "Int", "row",
                                         code("{0} * {1}", code("{0} - {1}", i, literal(1)), size));
      builder.run(code("use({0})", code("{0} + {1}", row, j)));
    });
  });
  const auto [loops, arguments] = std::move(builder).finish();
  verify(loops);
  CHECK(arguments.at(0).constant == 7);
  CHECK(to_string(loops) == R"(  const Int n0 = arguments[0];
  for (Int k1 = 0; k1 < n0; k1 += 1) {
    const Int row3 = (k1 - 1) * n0;
    for (Int j2 = 0; j2 < n0; j2 += 1) {
      use(row3 + j2);
    }
  }
)");
}

TEST_CASE("a block reads its own words, and no others", "[loops]") {
  LoopBuilder builder;
  const Code outer = builder.size(7);
  builder.block_with_own_words("nest", [&] {
    builder.run(code("use({0})", outer));
    builder.run(code("use({0})", builder.size(8)));
  });
  builder.run(code("use({0})", builder.size(9)));
  const std::string source = to_string(std::move(builder).finish().first);
  CHECK(source == R"(  const Int n0 = arguments[0];
  const Int n2 = arguments[2];
  {  // nest
    const Int n1 = arguments[1];
    use(n0);
    use(n1);
  }
  use(n2);
)");
}

TEST_CASE("the verifier finds a variable that is out of scope or constant", "[loops]") {
  LoopBuilder builder;
  Code inner;
  builder.block("inner", [&] { inner = builder.define_mutable("Int", "x", literal(1)); });
  SECTION("out of scope") { builder.run(inner); }
  SECTION("constant") { builder.assign(builder.define("Int", "y", literal(1)), literal(2)); }
  CHECK_THROWS_AS(verify(std::move(builder).finish().first), InternalError);
}

}  // namespace
}  // namespace jute::jit
