#include "runtime/cuda/libraries/nccl.h"

#include <fmt/core.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "jit/cuda/libraries.h"
#include "runtime/cuda/libraries/nccl_api.h"
#include "runtime/process/warnings.h"

namespace jute::cuda {
namespace {

using namespace nccl;

/// A process has one job, and joins it with the first device that takes part in a collective.
struct Membership {
#define JUTE_DECLARE(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;
  JUTE_NCCL(JUTE_DECLARE)
#undef JUTE_DECLARE
  const char* (*describe)(int status) = nullptr;
  Group group = nullptr;
  int ordinal = 0;
  /// Recorded after the latest collective.
  Event last_collective = nullptr;

  /// Guards `failure`, and `group` against being aborted while it is in use.
  std::mutex mutex;
  /// Why the group was aborted, if it was.
  std::string failure;

  std::string message_for(int status) const {
    return fmt::format("NCCL failed: {}. NCCL_DEBUG=WARN makes it say why", describe(status));
  }
};

/// Null until the job has joined.
constinit std::atomic<Membership*> joined = nullptr;

bool holds_on_every_rank(Communicator& job, bool holds) {
  std::int32_t own = holds ? 1 : 0, count = 0;
  job.transfer({Pattern::all_reduce}, {Dtype::int32, {1}, &own}, {Dtype::int32, {1}, &count});
  return count == job.size;
}

/// Returns why the ranks cannot use NCCL, or "" if all have joined.
std::string join(Membership& nccl, Communicator& job) {
  const jit::NvidiaLibrary& library = jit::nvidia_library(jit::Nvidia::nccl);
  if (library) {
#define JUTE_BIND(name, symbol, ...) library.bind(nccl.name, #symbol);
    JUTE_NCCL(JUTE_BIND)
#undef JUTE_BIND
    library.bind(nccl.describe, "ncclGetErrorString");
  }
  const auto problem = [&](int status) {
    return status != 0 ? nccl.message_for(status) : "NCCL is missing or has failed on another rank";
  };
  Id own{}, shared{};
  int status = library && job.rank == 0 ? nccl.make_id(&own) : 0;
  if (!holds_on_every_rank(job, library && status == 0)) return library ? problem(status) : library.problem;
  job.transfer({Pattern::broadcast}, {Dtype::uint8, {kIdBytes}, own.data()}, {Dtype::uint8, {kIdBytes}, shared.data()});
  status = nccl.join(&nccl.group, job.size, shared, job.rank);
  if (holds_on_every_rank(job, status == 0)) return "";
  if (status == 0) nccl.abort(nccl.group);
  return problem(status);
}

/// Joins at the first call. Returns null if the ranks cannot use NCCL.
Membership* membership(Communicator& job, const Device& device) {
  static Membership* const membership = [&]() -> Membership* {
    static auto& nccl = *new Membership{.ordinal = device.ordinal()};  // Other threads may outlive main.
    if (const std::string problem = join(nccl, job); !problem.empty()) {
      warn_once_later(fmt::format("collectives between GPUs go through the host, which is slow. {}", problem));
      return nullptr;
    }
    driver().create_event(&nccl.last_collective, kUntimedEvent);
    return joined = &nccl;
  }();
  return membership;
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
  Membership* const member = membership(job, device);
  if (member == nullptr) return false;
  Membership& nccl = *member;
  const std::scoped_lock lock(nccl.mutex);
  if (!nccl.failure.empty()) throw DeviceError(nccl.failure);
  if (nccl.ordinal != device.ordinal()) {
    throw DeviceError(fmt::format("this rank's collectives began on GPU {}, and cannot move to GPU {}", nccl.ordinal,
                                  device.ordinal()));
  }

  const std::size_t count = output.shape.numel(), bytes = input.shape.numel() * size_of(input.dtype);
  const int type = summand_type(input.dtype), root = exchange.peer;
  const auto queue = [&](auto function, auto... arguments) {
    if (const int status = function(input.data, output.data, arguments..., nccl.group, device.stream()); status != 0) {
      throw DeviceError(nccl.message_for(status));
    }
  };
  switch (exchange.pattern) {
    case Pattern::all_reduce: queue(nccl.all_reduce, count, type, kSum); break;
    case Pattern::reduce: queue(nccl.reduce, count, type, kSum, root); break;
    case Pattern::reduce_scatter: queue(nccl.reduce_scatter, count, type, kSum); break;
    case Pattern::broadcast: queue(nccl.broadcast, bytes, kUint8, root); break;
    default: queue(nccl.all_gather, bytes, kUint8);
  }
  driver().record_event(nccl.last_collective, device.stream());
  return true;
}

void await_collectives(const Device& device) {
  Membership* const nccl = joined;
  if (nccl == nullptr || nccl->ordinal != device.ordinal()) return;
  for (;; std::this_thread::yield()) {
    const std::scoped_lock lock(nccl->mutex);
    if (!nccl->failure.empty()) throw DeviceError(nccl->failure);
    if (driver().query_event.attempt(nccl->last_collective) != kNotReady) return;
    int pending = 0;
    const int status = nccl->pending_error(nccl->group, &pending);
    if (status == 0 && pending == 0) continue;
    // Aborting ends the collective's kernel, and leaves its result undefined. So every later wait fails too.
    nccl->abort(nccl->group);
    nccl->failure = nccl->message_for(status != 0 ? status : pending);
  }
}

}  // namespace jute::cuda
