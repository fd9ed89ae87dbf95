/// Collectives between GPUs, through NCCL.
#pragma once

#include "runtime/cuda/device.h"
#include "runtime/device/communicator.h"

namespace jute::cuda {

/// Queues the exchange of tensors on `device`, after the ranks have agreed on it. It must not be an all_to_all, a
/// send or a receive. Returns false on every rank, and does nothing, if some rank cannot use NCCL: it is missing, or
/// two ranks share a GPU.
bool exchange_by_nccl(Communicator& job, const Exchange& exchange, const Tensor& input, const Tensor& output,
                      const Device& device);

/// Waits for the collectives that are queued on `device`, and throws DeviceError if one fails, as when a rank has died.
/// Call it before a wait for the stream, which would then never end.
void await_collectives(const Device& device);

}  // namespace jute::cuda
