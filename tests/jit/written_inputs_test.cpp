#include "jit/custom/written_inputs.h"

#include <string>
#include <vector>

#include "tests/catch.h"

namespace jute::jit {
namespace {

TEST_CASE("a store into an input is found, however it is spelled", "[code]") {
  const std::string source = GENERATE(
      "@in1(i, j) = @in0(i);", "if (c) in1_p[in0_p[i]] += 2;", "in1_p[i] <<= 1;", "++@in1(0);", "in1_p[0]--;",
      "*in1_p = *in0_p;", "if (c) *(in1_p + i) = 0;", "in1->ptr<float>()[i] = in0->num;", "(in1)->ptr<int>()[0] = 1;",
      "((float4*)in1_p)[i].x = 0;", "reinterpret_cast<int*>(in1->mem_ptr)[0] = 1;", "*(int*)&in1_p[2] = 1;",
      "@alias(x, in0) @alias(y, in1) @y(0) = @x(0);", "@alias(y, in1) void f(@ARGS_DEF) { y_p[0] = 1; }",
      "float *a = in0_p, *b = in1_p + 4; *b++ = *a++;", "auto* p = &@in1(0); auto q = p; q[1] = 0;",
      "for (auto* p = in1_p; p < end; p++) *p = 0;", "auto& cell = @in1(0); cell = 1;", "atomicAdd(&@in1(i), @in0(i));",
      "atomicAdd(in1_p + i, in0_p[i]);", "memcpy(in1_p, in0_p, in0->size);", "cudaMemsetAsync((void*)in1_p, 0, 4);",
      "std::copy(in0_p, in0_p + 1, in1_p);", "std::swap(t, @in1(0));",
      "template <class T> void __launch_bounds__(64) k(int n, T* a, T* __restrict__ b) { LOOP(i, n) { b[i] = a[i]; } }"
      "k<float><<<f(in0->num, 2), 64>>>(g(1, 2), in0_p, in1_p);",
      "void inner(float cells[]) { cells[0] = 1; } void outer(float* p) { inner(p + 1); } outer(in1_p);");
  CAPTURE(source);
  CHECK(written_inputs(source) == std::vector{1});
}

TEST_CASE("an input that is only read needs no copy", "[code]") {
  const std::string source = GENERATE(
      "@out(i) = @in0(i) == 1 || in0_p[i] <= 2 || in0_p[i] >= 3 || in0_p[i] != 4;", "out_p[in0_p[i]] += in0_p[i] * 2;",
      "float* p = in0_p; p += 2; p++; float x = *p++; x = 3;", "// @in0(0) = 1;\nprintf(\"in0_p[0] = 1\");",
      "const float& x = @in0(0);", "atomicAdd(out_p + in0_p[i], m & in0_p[i]);", "memcpy(out_p, in0_p, 4);",
      "int n = in0->shape[0]; n--;", "unknown(in0_p, out_p);",
      "void forward(float* x, float* y) { y[0] = x[0]; } void back(float* y, float* x) { x[0] = y[0]; }"
      "forward(in0_p, out_p);",
      ")) in0_p[ ((( in0-> @in0( @alias( f(in0_p");
  CAPTURE(source);
  CHECK(written_inputs(source).empty());
}

}  // namespace
}  // namespace jute::jit
