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

/// What the output nodes of one Opaque share. Each has the inputs as its operands, and its place as its argument.
struct OpaqueCall {
  OpaqueCall(std::shared_ptr<Opaque> opaque, std::span<const TensorType> types);
  ~OpaqueCall();
  OpaqueCall(const OpaqueCall&) = delete;
  OpaqueCall& operator=(const OpaqueCall&) = delete;

  /// Null once it has run.
  std::shared_ptr<Opaque> opaque;
  std::vector<TensorType> types;
  /// The serial of the thread that is to hear of its failure.
  std::int64_t recorded_on;
  std::thread::id running_on;
  /// A forked child has no such thread to wait for, and runs it anew.
  pid_t running_in = 0;
  /// Each waits here until its node is asked for.
  std::vector<std::shared_ptr<Storage>> results;
  std::exception_ptr failure;
};

/// Whether any opaque node is pending. Most syncs have none, and need not look for them.
bool has_opaque_nodes();

/// Whether this thread is inside an Opaque. A sync from there must compute only what it is asked for, since anything
/// else may be waiting for that Opaque.
bool in_opaque_call();

/// Keeps `node` until it has run, whoever drops it.
void queue_effect(Node& node);
std::span<Node* const> waiting_effects();

/// Settles `node`, whose operands are settled, and notes its fault. It lets go of the lock meanwhile. If it throws,
/// nothing has run.
void run_opaque(Node& node);

}  // namespace jute
