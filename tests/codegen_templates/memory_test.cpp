#include <algorithm>
#include <numeric>

#include "tests/catch.h"
#include "tests/codegen_templates/prelude.h"

namespace jute::testing {
namespace {

/// A kernel with one `statement` for each value of its first argument. They see `to`, `from`, `n` and `live`.
template <class T>
Snippet cases_of(const std::vector<std::string>& statements, const jit::CpuTarget& target) {
  std::string body = fmt::format(
      "using T = {}; using V = Vector<T>; T* to = (T*)arguments[1]; const T* from = (T*)arguments[2];\n"
      "const Int n = arguments[3]; const Bool live = first_lanes(n);\n"
      "const auto add = [](V a, V b) JUTE_LAMBDA {{ return a + b; }};\n",
      kernel_type<T>());
  for (std::size_t i = 0; i < statements.size(); ++i) {
    body += fmt::format("if (arguments[0] == {}) {};\n", i, statements[i]);
  }
  return {{"gather", "reduce", "transpose"}, body, target};
}

TEMPLATE_TEST_CASE("accesses touch only the elements that they name", "[prelude]", std::uint8_t, std::int16_t, float,
                   double) {
  using T = TestType;
  using Values = std::vector<T>;
  for (const jit::CpuTarget& target : runnable_targets()) {
    const int lanes = target.lanes;
    CAPTURE(lanes);
    const Snippet run = cases_of<T>(
        {"store(to, load(from, live))", "store_first(to, load(from), n)", "store(to, load_strided(from, 5, live))",
         "store_strided(to, -1, load(from), live)", "store(to, load_one(from, live))",
         "scatter(to, lane_ids<I32>() & 1, load(from), live, add)", "store_one(to, reduce_lanes(load(from), add))",
         "stream(to, load(from)), finish_streaming()", "store(to, load_strided(from, -1))",
         "store(to, load_strided(from, n))", "store(to, load_strided(from, 2))", "store(to, load_strided(from, 3))",
         "store(to, load_strided(from, 4))"},
        target);
    const Fenced<T> source(100);
    std::iota(source.begin(), source.end(), T{1});
    const Fenced<T> sink(lanes);
    // What case `which` leaves in a cleared sink, and what it should: `value(lane)` in the lanes below `count`.
    const auto after = [&](int which, std::int64_t place, const T* from, int n) {
      std::ranges::fill(sink, T{});
      run(which, sink.begin() + place, from, n);
      return Values(sink.begin(), sink.end());
    };
    const auto first = [&](int count, auto value) {
      Values values(lanes);
      for (int lane = 0; lane < count; ++lane) values[lane] = static_cast<T>(value(lane));
      return values;
    };

    for (int n = 0; n <= lanes; ++n) {
      CAPTURE(n);
      CHECK(after(0, 0, source.end() - n, n) == first(n, [&](int i) { return 101 - n + i; }));
      CHECK(after(1, lanes - n, source.begin(), n) ==
            first(lanes, [&](int i) { return std::max(0, i + n - lanes + 1); }));
      CHECK(after(2, 0, source.end() + 4 - (5L * n), n) == first(n, [&](int i) { return 105 - (5 * (n - i)); }));
      CHECK(after(3, n - 1, source.begin(), n) == first(n, [&](int i) { return n - i; }));
    }
    CHECK(after(4, 0, source.end(), 0) == Values(lanes));
    CHECK(after(4, 0, source.end() - 1, 1) == Values(lanes, 100));
    CHECK(after(5, 0, source.begin(), 3) == first(2, [](int i) { return i == 0 ? 1 + 3 : 2; }));
    CHECK(after(6, 0, source.begin(), 0) == first(1, [&](int) { return lanes * (lanes + 1) / 2; }));
    CHECK(after(7, 0, source.begin(), 0) == first(lanes, [](int i) { return i + 1; }));
    CHECK(after(8, 0, source.end() - 1, 0) == first(lanes, [](int i) { return 100 - i; }));
    for (int stride = 1; stride <= 4; ++stride) {
      const int start = 99 - (stride * (lanes - 1));
      CHECK(after(8 + stride, 0, &source[start], stride) ==
            first(lanes, [&](int i) { return start + 1 + (i * stride); }));
    }
  }
}

TEMPLATE_TEST_CASE("tiles of any size are transposed", "[prelude]", std::int16_t, float, double) {
  for (const jit::CpuTarget& target : {runnable_targets().front(), runnable_targets().back()}) {
    const Snippet run = cases_of<TestType>({"transpose_tile(to, n + 1, from, arguments[4], arguments[4], n)"}, target);
    for (const std::int64_t rows : {1, 4, 11}) {
      for (const std::int64_t columns : {3, 8, 19}) {
        const Fenced<TestType> from(rows * columns);
        std::iota(from.begin(), from.end(), TestType{1});
        std::vector<TestType> to(rows * (columns + 1));
        std::vector<TestType> expected = to;
        for (std::int64_t i = 0; i < rows * columns; ++i) expected[(i % rows * (columns + 1)) + (i / rows)] = from[i];
        run(0, to.data(), from.begin(), columns, rows);
        CHECK(to == expected);
      }
    }
  }
}

TEST_CASE("bools and 16-bit floats are stored in their own formats", "[prelude]") {
  for (const jit::CpuTarget& target : runnable_targets()) {
    const Snippet run({"half"},
                      "const Bool live = first_lanes(3); b8* flags = (b8*)arguments[0];"
                      "f16* halves = (f16*)arguments[1]; bf16* brains = (bf16*)arguments[2];"
                      "const F32 x = load(halves, live), y = load(brains, live); const Bool flag = load(flags, live);"
                      "store_first(flags, flag, 3); store_first(halves, y, 3); store_first(brains, x, 3);",
                      target);
    std::vector<std::uint8_t> flags{0, 1, 200, 7};
    std::vector<std::uint16_t> halves{0x3C00, 0xFC00, 0x0001, 7};  // 1, -infinity, 2^-24
    std::vector<std::uint16_t> brains{0xC020, 0x7F80, 0x3400, 7};  // -2.5, infinity, 2^-23
    run(flags.data(), halves.data(), brains.data());
    CHECK(flags == std::vector<std::uint8_t>{0, 1, 1, 7});
    CHECK(halves == std::vector<std::uint16_t>{0xC100, 0x7C00, 0x0002, 7});
    CHECK(brains == std::vector<std::uint16_t>{0x3F80, 0xFF80, 0x3380, 7});
  }
}

}  // namespace
}  // namespace jute::testing
