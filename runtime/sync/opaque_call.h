/// How a sync runs opaque nodes. Everything here needs the graph's lock.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "runtime/graph/node.h"
#include "runtime/graph/opaque.h"

namespace jute {

/// What the output nodes of one Opaque share. Each has the inputs as its operands, and its position among the outputs
/// as its argument.
struct OpaqueCall {
  OpaqueCall(std::shared_ptr<Opaque> opaque, std::span<const TensorType> types);
  ~OpaqueCall();
  OpaqueCall(const OpaqueCall&) = delete;
  OpaqueCall& operator=(const OpaqueCall&) = delete;

  /// Null once the call has run.
  std::shared_ptr<Opaque> opaque;
  std::vector<TensorType> types;
  /// The serial of the thread that recorded the call, whose next sync raises its failure.
  std::int64_t recorded_on;
  /// The thread and the process in which the call is running. A forked child lacks that thread, and runs the call anew.
  std::thread::id running_on;
  pid_t running_in = 0;
  /// Each result waits here until a sync reaches its node.
  std::vector<std::shared_ptr<Storage>> results;
  std::exception_ptr failure;
};

/// Where `opaque` would run now.
Place place_of(const Opaque& opaque);

/// Whether any opaque node is pending. Most syncs have none, and need not look for them.
bool has_opaque_nodes();

/// Whether this thread is inside an Opaque. A sync from there must compute only what it is asked for, since anything
/// else may be waiting for that Opaque.
bool in_opaque_call();

/// Keeps `node` alive until it has run, even if all its Vars are dropped.
void queue_effect(Node& node);
std::span<Node* const> waiting_effects();

/// Runs the call of `node`, whose operands are settled, unless it has run. Then settles `node`, and notes its fault
/// if it failed. The lock is released during the call. If this throws, the call has not run.
void run_opaque(Node& node);

}  // namespace jute
