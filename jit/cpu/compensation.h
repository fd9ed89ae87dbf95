/// Sets up the kernel::Compensation of a scatter that adds. See codegen_templates/cpu/compensated.h.
#pragma once

#include "jit/cpu/point_emitter.h"

namespace jute::jit {

/// Whether `nest` is a scatter of float32 sums that, at some size, could add very many terms to one cell of its target.
bool may_crowd_a_cell(const Program& program, const Nest& nest);

/// The kernel's variables that say whether a cell is crowded, and that hold its kernel::Compensation.
struct CompensationCode {
  Code is_needed, compensation;
};

/// Writes the code that samples the scatter's terms. It takes memory from the workspace of `step`, whose partial
/// results must have been added already.
CompensationCode emit_compensation(LoopBuilder& builder, const Program& program, const Nest& nest, PointEmitter& points,
                                   Step& step);

}  // namespace jute::jit
