/// Copies, fills and comparisons of the host's memory, which the thread pool shares out if they are large.
#pragma once

#include <cstddef>

namespace jute {

/// The two ranges may overlap. With no bytes, the pointers may be null.
void copy_bytes(void* to, const void* from, std::size_t bytes);
void fill_bytes(void* block, int byte, std::size_t bytes);
bool equal_bytes(const void* a, const void* b, std::size_t bytes);

}  // namespace jute
