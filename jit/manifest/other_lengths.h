/// Infers the Programs of other lengths from those that were recorded.
#pragma once

#include <span>
#include <vector>

#include "jit/manifest/manifest.h"

namespace jute::jit {

/// Tiny, short and long sizes get different kernels, and a typical run seldom has them all. Where two of `recorded`
/// differ only in one length, such as that of a text or a batch, this returns the same Program at sizes of each class.
///
/// It is a guess: code that branches on the length may record something else. Each result is fit for the planner.
std::vector<RecordedProgram> at_other_lengths(std::span<const ManifestEntry* const> recorded);

}  // namespace jute::jit
