#include "jit/passes/memory/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "jit/ir/error.h"
#include "jit/ir/operation_count.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// Half of a process's address space.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 46;
constexpr std::int64_t kMostBytesOfAllKernels = std::int64_t{1} << 60;
constexpr double kMostOperations = 0x1p52;

double count_of(const Shape& shape) { return static_cast<double>(shape.numel()); }

/// Returns about how many inner steps the schedule of a heavy value takes.
double steps_of_heavy(const Program& program, const Value& value) {
  const auto elements_of = [&](int position) { return count_of(program[value.operands[position]].shape); };
  const double multiply_adds = multiply_add_count(program, value);
  if (value.kind() == Kind::convolution_image_gradient) {
    // Each pixel of the image may visit every weight, even where a stride leaves it nothing to add.
    return std::max(multiply_adds, count_of(value.shape) * elements_of(1) / static_cast<double>(value.shape.back()));
  }
  return multiply_adds > 0 ? multiply_adds : elements_of(0);
}

void check_operations(double operations, const Value& value) {
  if (operations <= kMostOperations) return;
  throw ValueError(fmt::format("a {} of shape {} takes about {:.1e} operations; the most for one kernel is 2^52",
                               name_of(value.kind()), to_string(value.shape), operations));
}

void check_geometry(const Convolution& geometry) {
  for (const auto& steps : {geometry.stride, geometry.padding, geometry.dilation}) {
    if (std::ranges::all_of(steps, [](std::int64_t step) { return std::abs(step) <= INT32_MAX; })) continue;
    throw ValueError("conv: a stride, a padding or a dilation is too large; the most is 2^31 - 1");
  }
}

}  // namespace

void check_limits(const Program& program, const Fusion& fusion) {
  std::int64_t all_bytes = 0;
  for (const FusedKernel& kernel : fusion.kernels) {
    for (const auto* values : {&kernel.reads, &kernel.writes}) {
      for (const ValueId id : *values) {
        const std::int64_t bytes = bytes_of(program[id]);
        all_bytes += bytes;
        if (bytes <= kMostBytes && all_bytes <= kMostBytesOfAllKernels) continue;
        throw MemoryError(fmt::format("out of memory: cannot allocate {} bytes, for {}{}", bytes,
                                      name_of(program[id].dtype), to_string(program[id].shape)));
      }
    }
    for (const KernelNest& part : kernel.nests) {
      check_operations(count_of(part.nest.extents) * cost_of(part.nest), program[part.nest.stores[0].value]);
    }
    if (!kernel.heavy) continue;
    const Value& heavy = program[*kernel.heavy];
    check_operations(steps_of_heavy(program, heavy), heavy);
    if (const auto* geometry = std::get_if<Convolution>(heavy.operation.detail.get())) check_geometry(*geometry);
  }
}

}  // namespace jute::jit
