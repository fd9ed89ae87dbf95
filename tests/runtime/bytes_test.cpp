#include "runtime/process/bytes.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "tests/catch.h"

namespace jute {
namespace {

TEST_CASE("copies, fills and comparisons of many tiles reach exactly their bytes, even if they overlap", "[bytes]") {
  const int count = GENERATE(0, 1, 65'536, 300'001), distance = GENERATE(-7, 7, 400'000);
  std::vector<int> numbers(800'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<int> expected = numbers;
  std::iota(&expected[10 + distance], &expected[10 + distance + count], 10);
  copy_bytes(&numbers[10 + distance], &numbers[10], count * sizeof(int));
  CHECK((numbers == expected));

  std::fill_n(&expected[3], count, -1);
  fill_bytes(&numbers[3], 0xff, count * sizeof(int));
  CHECK((numbers == expected));

  numbers[count] += 1;
  CHECK(equal_bytes(numbers.data(), expected.data(), count * sizeof(int)));
  CHECK_FALSE(equal_bytes(numbers.data(), expected.data(), (count + 1) * sizeof(int)));
}

}  // namespace
}  // namespace jute
