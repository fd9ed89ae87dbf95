/// jute's own declarations of what it uses of NCCL 2. A test compares them with nccl.h.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/cuda/driver_api.h"

namespace jute::cuda::nccl {

/// Rows of (our name, the header's name, value).
#define JUTE_NCCL_CONSTANTS(X) \
  X(kSum, ncclSum, 0)          \
  X(kUint8, ncclUint8, 1)      \
  X(kInt32, ncclInt32, 2)      \
  X(kInt64, ncclInt64, 4)      \
  X(kFloat32, ncclFloat32, 7)  \
  X(kFloat64, ncclFloat64, 8)  \
  X(kIdBytes, NCCL_UNIQUE_ID_BYTES, 128)

#define JUTE_DEFINE(name, original, value) inline constexpr int name = value;
JUTE_NCCL_CONSTANTS(JUTE_DEFINE)
#undef JUTE_DEFINE

/// ncclComm_t and ncclUniqueId.
using Group = void*;
using Id = std::array<char, kIdBytes>;

/// Rows of (our name, the library's symbol, parameters...). Each returns a status, and 0 is success.
#define JUTE_NCCL(X)                                                                     \
  X(pending_error, ncclCommGetAsyncError, Group, int*)                                   \
  X(abort, ncclCommAbort, Group)                                                         \
  X(make_id, ncclGetUniqueId, Id*)                                                       \
  X(join, ncclCommInitRank, Group*, int, Id, int)                                        \
  X(all_reduce, ncclAllReduce, const void*, void*, std::size_t, int, int, Group, Stream) \
  X(reduce, ncclReduce, const void*, void*, std::size_t, int, int, int, Group, Stream)   \
  X(broadcast, ncclBroadcast, const void*, void*, std::size_t, int, int, Group, Stream)  \
  X(all_gather, ncclAllGather, const void*, void*, std::size_t, int, Group, Stream)      \
  X(reduce_scatter, ncclReduceScatter, const void*, void*, std::size_t, int, int, Group, Stream)

}  // namespace jute::cuda::nccl
