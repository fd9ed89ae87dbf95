/// Nodes whose work the compiler cannot see into: a library's routine, the user's code, a collective.
#pragma once

#include <span>
#include <string_view>

#include "runtime/device/place.h"
#include "runtime/device/tensor.h"

namespace jute {

class Device;

/// The work of an opaque node. It runs once for each node, and its caller holds neither the graph's lock nor the GIL,
/// so it may use jute and the thread pool. It reads its inputs and fills its outputs, which start uninitialised. If it
/// throws, its outputs fail, and the exception is thrown again whenever one of them is asked for.
class Opaque {
 public:
  virtual ~Opaque() = default;

  /// The name that profiles and drawings show.
  virtual std::string_view name() const { return "opaque"; }

  /// Does the work on tensors in the host's memory. When Programs run on a GPU, the tensors are copied to the host and
  /// back, unless `runs_on` says otherwise.
  virtual void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) = 0;

  /// Whether `launch` is called instead of `run` when Programs run in `place`, which is not the host.
  virtual bool runs_on(Place /*place*/) const { return false; }
  /// Does the work on tensors in the memory of `device`, or queues it there.
  virtual void launch(std::span<const Tensor> /*inputs*/, std::span<const Tensor> /*outputs*/, Device& /*device*/) {}

  /// Whether the work has an effect beyond its outputs, as a collective has. Such nodes run at the next sync even if
  /// their outputs are dropped, and in the order of their recording.
  virtual bool has_effects() const { return false; }
  /// Whether a replay may give the same object to further nodes, which may run on several threads at once.
  virtual bool can_repeat() const { return true; }
};

}  // namespace jute
