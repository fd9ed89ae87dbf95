#include "bindings/jittor_rules/mixed_precision.h"

namespace jute::jittor_rules {

Dtype mixed_type(Work work, Dtype usual, Dtype floats, bool has_scalar) {
  const int bits = mixed_precision();
  if (bits == 0 || !is_float(usual)) return usual;
  const bool obeys = work == Work::arithmetic || (work == Work::reduction && (bits & kReductionsToo) != 0) ||
                     (work == Work::exponential && (bits & kExponentialsToo) != 0) ||
                     (work == Work::creation && (bits & kCreationToo) != 0);
  if (!obeys) return usual;
  if (!has_scalar && (bits & kPreferFloat32) != 0) return Dtype::float32;
  if (!has_scalar && (bits & kPreferHalf) != 0) return floats == Dtype::bfloat16 ? floats : Dtype::float16;
  // Reductions and exponentials usually widen 16 bits.
  return work != Work::arithmetic && is_half(floats) ? floats : usual;
}

}  // namespace jute::jittor_rules
