#include "jit/cpu/heavy/heavy.h"

#include "jit/cpu/heavy/convolution.h"
#include "jit/cpu/heavy/schedule.h"
#include "jit/ir/error.h"

namespace jute::jit {

HeavySchedule schedule_heavy(const HeavyNode& node, const CpuTarget& target, int threads) {
  const heavy::Machine machine(node.dtype, target, threads);
  switch (node.operation.kind) {
    case Kind::matmul:
      return node.dtype != Dtype::float32 || node.operands[1].dtype == Dtype::float32
                 ? heavy::schedule_matmul(node, machine)
                 : heavy::schedule_narrow_matmul(node, machine);
    case Kind::convolution:
    case Kind::convolution_image_gradient:
    case Kind::convolution_weight_gradient: return heavy::schedule_convolution(node, machine);
    case Kind::attention:
    case Kind::attention_gradient: return heavy::schedule_attention(node, machine);
    case Kind::scan: return heavy::schedule_scan(node, machine);
    case Kind::sort: return heavy::schedule_sort(node, machine);
    default: throw InternalError("only heavy nodes have schedules of their own");
  }
}

}  // namespace jute::jit
