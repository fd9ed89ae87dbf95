/// Infers the Programs of very short lengths from those of longer ones.
#pragma once

#include <span>
#include <vector>

#include "jit/manifest/manifest.h"

namespace jute::jit {

/// Sizes from 1 to kTinyExtent get kernels of their own, and a typical run seldom has them all. Where two of `recorded`
/// differ only in one length, such as that of a text or a batch, this returns the same Program at those sizes.
///
/// It is a guess: code that branches on the length may record something else. Each result is fit for the planner.
std::vector<RecordedProgram> at_short_lengths(std::span<const ManifestEntry* const> recorded);

}  // namespace jute::jit
