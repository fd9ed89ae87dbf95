#include <bit>
#include <cstdint>
#include <limits>

#include "jit/ir/enum_table.h"
#include "jit/ir/operation.h"
#include "tests/catch.h"

namespace jute {
namespace test_tables {

enum class Colour : std::uint8_t { red, green, blue };

struct Row {
  Colour id;
};

constexpr Row kWhole[] = {{Colour::red}, {Colour::green}, {Colour::blue}};
constexpr Row kLacksTheLast[] = {{Colour::red}, {Colour::green}};
constexpr Row kLacksTheFirst[] = {{Colour::green}, {Colour::blue}};
constexpr Row kOutOfOrder[] = {{Colour::red}, {Colour::blue}, {Colour::green}};

TEST_CASE("a table with a missing or misplaced row is caught", "[ir]") {
  CHECK(has_a_row_for_each_enumerator<kWhole>());
  CHECK_FALSE(has_a_row_for_each_enumerator<kLacksTheLast>());
  CHECK_FALSE(has_a_row_for_each_enumerator<kLacksTheFirst>());
  CHECK_FALSE(has_a_row_for_each_enumerator<kOutOfOrder>());
}

}  // namespace test_tables

TEST_CASE("the identities of floats follow from their rows", "[ir]") {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  CHECK(std::bit_cast<double>(identity_of(Combine::multiply, Dtype::float64)) == 1);
  CHECK(std::bit_cast<double>(identity_of(Combine::maximum, Dtype::float64)) == -kInfinity);
  CHECK(std::bit_cast<double>(identity_of(Combine::minimum, Dtype::float64)) == kInfinity);
  CHECK(identity_of(Combine::multiply, Dtype::float32) == std::bit_cast<std::uint32_t>(1.0F));
  CHECK(identity_of(Combine::maximum, Dtype::float32) == 0xff80'0000);
  CHECK(identity_of(Combine::multiply, Dtype::float16) == 0x3c00);
  CHECK(identity_of(Combine::maximum, Dtype::float16) == 0xfc00);
  CHECK(identity_of(Combine::multiply, Dtype::bfloat16) == 0x3f80);
  CHECK(identity_of(Combine::minimum, Dtype::bfloat16) == 0x7f80);
}

}  // namespace jute
