#include "jit/cuda/compiler.h"

#include "jit/backend/kernel_memo.h"
#include "jit/cuda/libraries.h"
#include "jit/planner.h"
#include "ops/ops.h"
#include "runtime/process/lock.h"
#include "runtime/sync/snapshot.h"
#include "tests/catch.h"

namespace jute {
namespace {

bool has_nvrtc() { return static_cast<bool>(jit::nvidia_library(jit::Nvidia::nvrtc)); }

Var input(const Shape& shape) { return array(std::vector<float>(shape.numel(), 1), shape); }

jit::Plan plan_of(const Var& result) {
  const GraphLock lock;
  jit::KernelMemo memo;
  return jit::make_plan(Snapshot(std::vector{result.node()}).program(), {jit::CudaTarget{90}}, memo);
}

TEST_CASE("CUDA targets are named by their architecture", "[cuda]") {
  CHECK(jit::cuda_target_named("sm_120") == jit::CudaTarget{120});
  for (const char* name : {"sm_", "sm_60", "sm_090", "sm_90a", "90"}) CHECK_FALSE(jit::cuda_target_named(name));
  CHECK(jit::compiler_identity(jit::CudaTarget{80}) != jit::compiler_identity(jit::CudaTarget{90}));
}

TEST_CASE("a source that NVRTC refuses is reported with its diagnostics", "[cuda]") {
  if (!has_nvrtc()) return;
  try {
    (void)jit::compile("int broken = nowhere;", jit::CudaTarget{90});
    FAIL("it compiled");
  } catch (const jit::CompileError& error) {
    CHECK(std::string_view(error.what()).find("nowhere") != std::string_view::npos);
  }
}

TEST_CASE("a kernel of many billions of points counts them in 64 bits, on a grid that a device takes", "[cuda]") {
  const auto sums = [] { return add(input({1 << 22, 1}), input({1 << 20})); };
  const auto scaled = [](const Var& x) { return divide(x, max(x, {1}, KeepDims::yes)); };
  for (const Var& result :
       {sums(), sum(sums(), {0}), sum(sums(), {1}), scaled(add(input({1 << 22, 1}), input({4096})))}) {
    const jit::Plan plan = plan_of(result);
    for (const jit::Call& call : plan.steps.at(0).calls) {
      CHECK(call.source.find("for (i64 ") != std::string::npos);
      CHECK(call.block_grid.blocks[0] < std::int64_t{1} << 31);
      CHECK(call.block_grid.blocks[1] < 1 << 16);
    }
    if (has_nvrtc()) CHECK_FALSE(jit::compile(plan.steps[0].calls[0].source, jit::CudaTarget{90}).empty());
  }
}

}  // namespace
}  // namespace jute
