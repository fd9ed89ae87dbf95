#pragma once

#include <optional>

#include "jit/ir/nest.h"
#include "jit/passes/fusion/rows.h"

namespace jute::jit {

/// Gives `nest` the axes that its accesses ask for. One that is divided is split, and neighbours that are contiguous
/// everywhere are merged, so `a + b` is the same single loop, and the same kernel, at every rank.
///
/// The axes of `rows` become exactly one, which is returned. Those of its planes become the first.
std::optional<int> normalize_axes(Nest& nest, std::optional<Run> rows);

}  // namespace jute::jit
