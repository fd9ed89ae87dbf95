/// Sets up the kernel::Compensation of a scatter that adds. See codegen_templates/cpu/compensated.h.
#pragma once

#include "jit/cpu/point_emitter.h"

namespace jute::jit {

/// Whether it is a scatter of float32 sums that, at some size, could send very many terms to one cell.
bool may_crowd_a_cell(const Program& program, const Nest& nest);

struct CompensationCode {
  Code is_needed, compensation;
};

/// Writes the survey of the scatter's terms. It takes memory from the workspace of `step`,
/// whose partial results must be settled.
CompensationCode emit_compensation(LoopBuilder& builder, const Program& program, const Nest& nest, PointEmitter& points,
                                   Step& step);

}  // namespace jute::jit
