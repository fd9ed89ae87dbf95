#include "runtime/cuda/libraries/nccl.h"

#include <fmt/core.h>

#include <cstdint>

#include "jit/cuda/libraries.h"
#include "runtime/cuda/libraries/nccl_api.h"

namespace jute::cuda {
namespace {

using namespace nccl;

/// A process has one job, and joins it with the first device that takes part in a collective.
struct Membership {
#define JUTE_DECLARE(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;
  JUTE_NCCL(JUTE_DECLARE)
#undef JUTE_DECLARE
  /// Null unless every rank has joined.
  Group group = nullptr;
  int ordinal = 0;
};

bool holds_on_every_rank(Communicator& job, bool holds) {
  std::int32_t own = holds ? 1 : 0, count = 0;
  job.transfer({Pattern::all_reduce}, {Dtype::int32, {1}, &own}, {Dtype::int32, {1}, &count});
  return count == job.size;
}

Membership join(Communicator& job, const Device& device) {
  Membership nccl{.ordinal = device.ordinal()};
  const jit::NvidiaLibrary& library = jit::nvidia_library(jit::Nvidia::nccl);
  if (library) {
#define JUTE_BIND(name, symbol, ...) library.bind(nccl.name, #symbol);
    JUTE_NCCL(JUTE_BIND)
#undef JUTE_BIND
  }
  Id own{}, shared{};
  if (!holds_on_every_rank(job, library && (job.rank != 0 || nccl.make_id(&own) == 0))) return nccl;
  job.transfer({Pattern::broadcast}, {Dtype::uint8, {kIdBytes}, own.data()}, {Dtype::uint8, {kIdBytes}, shared.data()});
  if (!holds_on_every_rank(job, nccl.join(&nccl.group, job.size, shared, job.rank) == 0)) nccl.group = nullptr;
  return nccl;
}

/// Unsigned integers add as signed ones do.
int summand_type(Dtype dtype) {
  if (is_float(dtype)) return dtype == Dtype::float32 ? kFloat32 : kFloat64;
  return size_of(dtype) == 4 ? kInt32 : kInt64;
}

}  // namespace

bool exchange_by_nccl(Communicator& job, const Exchange& exchange, const Tensor& input, const Tensor& output,
                      const Device& device) {
  if (input.shape.numel() == 0) return false;
  static const Membership nccl = join(job, device);
  if (nccl.group == nullptr) return false;
  if (nccl.ordinal != device.ordinal()) {
    throw DeviceError(fmt::format("this rank's collectives began on GPU {}, and cannot move to GPU {}", nccl.ordinal,
                                  device.ordinal()));
  }

  const std::size_t count = output.shape.numel(), bytes = input.shape.numel() * size_of(input.dtype);
  const int type = summand_type(input.dtype), root = exchange.peer;
  const auto queue = [&](auto function, auto... arguments) {
    if (const int status = function(input.data, output.data, arguments..., nccl.group, device.stream()); status != 0) {
      throw DeviceError(fmt::format("NCCL failed with status {}; NCCL_DEBUG=WARN makes it say why", status));
    }
  };
  switch (exchange.pattern) {
    case Pattern::all_reduce: queue(nccl.all_reduce, count, type, kSum); break;
    case Pattern::reduce: queue(nccl.reduce, count, type, kSum, root); break;
    case Pattern::reduce_scatter: queue(nccl.reduce_scatter, count, type, kSum); break;
    case Pattern::broadcast: queue(nccl.broadcast, bytes, kUint8, root); break;
    default: queue(nccl.all_gather, bytes, kUint8);
  }
  return true;
}

}  // namespace jute::cuda
