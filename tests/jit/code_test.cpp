#include <algorithm>

#include "jit/custom/cuda_split.h"
#include "tests/catch.h"

namespace jute::jit {
namespace {

TEST_CASE("what is taken out of CUDA source leaves its lines, though it is a literal that spans some", "[code]") {
  const std::string body = "{ puts(R\"(one\ntwo)\"); }\n";
  CHECK(std::ranges::count(device_part("void on_host() " + body, {}), '\n') == 2);
  CHECK(std::ranges::count(host_part("__device__ void on_device() " + body), '\n') == 2);
}

TEST_CASE("a function's head ends at its braces, even after a stray \"operator\"", "[code]") {
  CHECK(host_part("__global__ void f() operator {g();} int h;") == "__global__ void f() operator {} int h;");
  CHECK(host_part("__device__ T operator+=(T a) {g();} int h;") == "__device__ T operator+=(T a) {} int h;");
}

}  // namespace
}  // namespace jute::jit
