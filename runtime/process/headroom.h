/// Checks for free memory before LLVM runs.
#pragma once

#include <cstddef>

namespace jute {

/// LLVM aborts or hangs when an allocation fails. So before it runs, this makes sure that the process could take
/// `bytes` more. It empties the allocator's cache when memory is short, and throws MemoryError if that is not enough.
void require_headroom(std::size_t bytes);

}  // namespace jute
