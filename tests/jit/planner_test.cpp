#include "jit/planner.h"

#include <set>

#include "jit/backend/kernel_memo.h"
#include "jit/cpu/compiler.h"
#include "ops/ops.h"
#include "runtime/process/lock.h"
#include "runtime/sync/snapshot.h"
#include "tests/catch.h"

namespace jute {
namespace {

Var input(const Shape& shape) { return array(std::vector<float>(shape.numel(), 1), shape); }

Program program_of(const std::vector<Var>& vars) {
  const GraphLock lock;
  std::vector<Node*> nodes;
  nodes.reserve(vars.size());
  for (const Var& var : vars) nodes.push_back(var.node());
  return Snapshot(nodes).program();
}

jit::Plan plan_of(const Program& program, const jit::PlanOptions& options) {
  jit::KernelMemo memo;
  return jit::make_plan(program, options, memo);
}

/// Between them, these take every form of loop that the emitter writes.
std::vector<Var> one_of_each_schedule() {
  const Var x = input({40, 50});
  const Var ids = array(std::vector<std::int32_t>(40, 3));
  const auto smooth = [](const Var& u) { return tanh(sum(reindex(u, {40, 50, 3}, {"i0+i2-1", "i1+1"}), {2})); };
  return {
      softmax(input({40, 50}), {-1}),
      max(cast(input({40, 50}), Dtype::bfloat16), {0}),
      add(input({50, 40}), permute(input({40, 50}))),
      smooth(smooth(x)),
      reindex_reduce(getitem(x, std::vector<Subscript>{ids}), "add", {9, 50}, {"@e0(i0)", "i1"}, {}, {&ids, 1}),
      multiply(input({40, 3}), input({40, 1})),
  };
}

TEST_CASE("every schedule compiles for every target", "[planner]") {
  using jit::Isa;
  const Isa isa = GENERATE(Isa::x86_64_v2, Isa::x86_64_v3, Isa::x86_64_v4, Isa::aarch64);
  const jit::CpuTarget target = jit::target_for(isa);
  const jit::Plan plan = plan_of(program_of(one_of_each_schedule()), {target});
  REQUIRE(plan.steps.size() >= 6);
  for (const jit::Step& step : plan.steps) CHECK_FALSE(jit::compile(step.calls[0].source, target).empty());
}

TEST_CASE("a few rows of enormous length are reduced with no partial results", "[planner]") {
  const Program program = program_of({max(rand({32, (std::int64_t{1} << 38) + 1}), {0})});
  const jit::Plan plan = plan_of(program, {jit::target_for(jit::Isa::x86_64_v3)});
  REQUIRE(plan.steps.size() == 1);
  CHECK(plan.steps[0].partial_reductions.empty());
}

TEST_CASE("an enormous factor in an index string never becomes a stride", "[planner]") {
  const Program program = program_of({reindex(rand({4, 5}), {6, 70}, {"i1*1152921504606846976+15", "i1"})});
  const jit::Plan plan = plan_of(program, {jit::target_for(jit::Isa::x86_64_v3)});
  CHECK(plan.steps.back().calls[0].source.find("gather(") != std::string::npos);
}

TEST_CASE("no source depends on the number of threads", "[planner]") {
  const Program program = program_of(one_of_each_schedule());
  const auto sources = [&](int threads) {
    std::set<std::string> all;
    for (const jit::Step& step : plan_of(program, {jit::target_for(jit::Isa::x86_64_v3), threads}).steps) {
      all.insert(step.calls[0].source);
    }
    return all;
  };
  CHECK(sources(1) == sources(48));
}

TEST_CASE("scans and sorts of few long rows, or of many short ones, have work for 64 threads", "[planner]") {
  for (const Shape& shape : {Shape{1, 1 << 21}, Shape{20, 1 << 17}, Shape{1 << 18, 5}, Shape{1, 1 << 20, 3}}) {
    const Var x = input(shape);
    for (const Var& result : {cumsum(x, 1), sort(x, 1).indices}) {
      const jit::Plan plan = plan_of(program_of({result}), {jit::target_for(jit::Isa::x86_64_v3), 64});
      for (const jit::Step& step : plan.steps) {
        CAPTURE(to_string(shape), step.calls[0].source);
        for (const jit::Call& call : step.calls) CHECK(call.grid.tiles() >= 60);
      }
    }
  }
}

TEST_CASE("a buffer is overwritten only if nobody can see it and it is read in step", "[planner]") {
  const auto is_in_place = [](const Var& result) {
    const jit::Plan plan = plan_of(program_of({result}), {jit::target_for(jit::Isa::x86_64_v3)});
    return plan.outputs.at(0).donor.has_value();
  };
  Var x = input({30, 30});
  Var y = exp(x);
  CHECK_FALSE(is_in_place(y));
  x = input({30, 30});
  CHECK(is_in_place(y));
  y = add(x, permute(x));
  x = {};
  CHECK_FALSE(is_in_place(y));
}

}  // namespace
}  // namespace jute
