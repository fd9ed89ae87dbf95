/// Nodes whose work the compiler cannot see into: a library's routine, the user's code, a collective.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/graph/var.h"

namespace jute {

struct TensorType {
  Dtype dtype;
  Shape shape;
};

/// Dense, row-major elements, for the length of one call.
struct Tensor {
  Dtype dtype;
  Shape shape;
  void* data;

  template <class Element>
  Element* as() const {
    return static_cast<Element*>(data);
  }
};

/// It is called at most once, between two Programs, with neither the graph's lock nor the GIL. So it may use jute, and
/// the thread pool. It reads its inputs and fills its outputs, which start with any bits. What it throws spoils its
/// outputs, and is thrown again whenever one of them is asked for.
class Opaque {
 public:
  virtual ~Opaque() = default;

  /// For profiles and drawings.
  virtual std::string_view name() const { return "opaque"; }

  /// On the host's memory. Under CUDA, the tensors are copied for it unless it `runs_on_cuda`.
  virtual void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) = 0;

  /// Whether `launch` takes the place of `run` under CUDA.
  virtual bool runs_on_cuda() const { return false; }
  /// On the device's memory. It may leave its work queued on `stream`, a CUstream.
  virtual void launch(std::span<const Tensor> /*inputs*/, std::span<const Tensor> /*outputs*/, void* /*stream*/) {}

  /// Whether it has an effect beyond its outputs, as a collective has. Such nodes run at the next sync even if their
  /// outputs are dropped, and in the order of their recording.
  virtual bool has_effects() const { return false; }
};

/// One or more pending results, all stopped: ops/core/opaque.h gives them a gradient. `opaque` may be destroyed on any
/// thread.
std::vector<Var> record_opaque(std::shared_ptr<Opaque> opaque, std::span<const Var> inputs,
                               std::span<const TensorType> outputs);

}  // namespace jute
