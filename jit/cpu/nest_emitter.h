#pragma once

#include <optional>

#include "jit/cpu/point_emitter.h"
#include "jit/cpu/schedule.h"

namespace jute::jit {

/// From `begin` up to `end`.
struct Span {
  Code begin, end;
};

/// Where in its kernel a nest stands.
struct NestContext {
  Span rows, columns;
  /// True in every block of a tile but the first: a sum over rows then adds to what is there. Nothing without blocks.
  std::optional<Code> continues;
  const KernelMemory& memory;
};

/// What a nest takes at the start of the kernel's scratch.
std::int64_t scratch_bytes_of(const NestSchedule& schedule);

/// Writes the loops of one nest.
///
/// The vector loop has two bodies: an unrolled one with no mask or test for the middle, and a masked one for the tail
/// and for borders. Float sums are taken in blocks, so that like sizes are added.
void emit_nest(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
               const NestContext& context, int lanes);

}  // namespace jute::jit
