#include "jit/cpu/heavy/heavy.h"

#include "jit/cpu/heavy/schedule.h"
#include "jit/ir/error.h"

namespace jute::jit {

Density density_wanted(Kind /*kind*/, int /*position*/) { return Density::any; }

HeavySchedule schedule_heavy(const HeavyNode& node, const CpuTarget& target, int threads) {
  const heavy::Machine machine(node.dtype, target, threads);
  switch (node.operation.kind) {
    case Kind::matmul: return heavy::schedule_matmul(node, machine);
    default: throw InternalError("only heavy nodes have schedules of their own");
  }
}

}  // namespace jute::jit
