#pragma once

#include "jit/backend/kernel_memo.h"
#include "jit/ir/error.h"
#include "jit/planner.h"

namespace jute::fuzz {

/// What a parser accepts can be planned for a CPU and for a GPU, unless it is refused as too large.
inline void plan_everywhere(const Program& program, bool fuse = true, bool use_tensorcore = false) {
  for (const jit::Target& target : {jit::Target(jit::target_for(jit::Isa::x86_64_v3)), {jit::CudaTarget{90}}}) {
    try {
      jit::KernelMemo memo;
      const jit::Plan plan = jit::make_plan(program, {target, 4, fuse, use_tensorcore}, memo);
      ensure(plan.arena_bytes >= 0, "an arena has a size");
    } catch (const MemoryError&) {  // NOLINT(bugprone-empty-catch)
    } catch (const ValueError&) {   // NOLINT(bugprone-empty-catch)
    }
  }
}

}  // namespace jute::fuzz
