/// Writes the loops of one nest as C++ over explicit vectors.
#pragma once

#include <optional>

#include "jit/cpu/point_emitter.h"
#include "jit/cpu/schedule.h"

namespace jute::jit {

/// A half-open range whose bounds are known when the kernel runs.
struct Span {
  Code begin, end;
};

/// What the surrounding kernel tells a nest: the rows and columns to cover, and where values are.
struct NestContext {
  Span rows, columns;
  /// True in every block of a tile but the first: a sum over rows then adds to the stored total. Empty if there are no
  /// blocks.
  std::optional<Code> continues;
  const KernelMemory& memory;
};

/// Returns the bytes that a nest uses at the start of the kernel's scratch.
std::int64_t scratch_bytes_of(const NestSchedule& schedule);

/// Writes the loops of one nest.
///
/// The vector loop has two bodies: an unrolled one with no mask or test for the middle, and a masked one for the tail
/// and for borders. Float sums are taken in blocks, so that the numbers added have similar sizes and lose few bits.
void emit_nest(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
               const NestContext& context, int lanes);

}  // namespace jute::jit
