/// Chooses which values a kernel of several nests keeps in registers from one nest to the next.
#pragma once

#include <cstddef>
#include <vector>

#include "jit/cuda/schedule.h"

namespace jute::jit::cuda {

/// A value of which each thread touches the same points of a row in every nest, so that it can hold them in registers.
struct HeldValue {
  ValueId value;
  /// The first nest that stores or loads the value.
  std::size_t first_nest;
  /// Whether the value is a sum over the rows, which is held from one row to the next.
  bool is_sum;
};

struct RowRegisters {
  std::vector<HeldValue> values;
  /// How many points of a row a thread takes in one step, and so how many registers each value has.
  int points = 0;
};

/// Chooses the held values, up to 32 registers a thread: first those that would otherwise be in shared memory, then
/// results and inputs that a later nest would read again. If there are any, it gives all nests the same packs and the
/// same points in a step, by changing `schedules`. The choice does not depend on the length of the rows.
[[nodiscard]] RowRegisters choose_row_registers(const Program& program, const FusedKernel& kernel,
                                                std::vector<NestSchedule>& schedules);

/// Whether a nest of such a kernel has no axis to loop over within a row.
inline bool has_one_point_per_row(const Nest& nest) { return nest.extents.numel() == nest.extents[0]; }

}  // namespace jute::jit::cuda
