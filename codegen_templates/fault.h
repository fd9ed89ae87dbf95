/// How a kernel reports a bad index, on every target. Kernels and the runtime both compile this file.
#pragma once

namespace jute::abi {

/// Where a checked_index node reports an index out of range. It starts zeroed. Of several bad indices, any one may be
/// reported.
struct Fault {
  long long raised, index, size;
};

}  // namespace jute::abi
