/// A pure function that runs on another framework's memory, whatever device the flags choose.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/capture/replay.h"
#include "runtime/device/tensor.h"

namespace jute {

/// Any number of threads may call one at once.
class ExternalFunction {
 public:
  struct Input {
    TensorType type;
    /// One that lies elsewhere than the function runs is copied at each call.
    Place place;
  };
  using Body = std::function<std::vector<Var>(const std::vector<Var>& inputs)>;

  /// Records `body` on inputs that have no values, and computes nothing. Throws CaptureError if it needs a value, or if
  /// it has an opaque node and `place` is not the host.
  ExternalFunction(std::vector<Input> inputs, const Body& body, Place place);

  Place place() const { return place_; }
  /// A GPU is not waited for, so it cannot raise for an index out of range. If there are indices to check, the function
  /// has one more output there: a bool that says whether all are in range.
  bool gives_verdict() const { return gives_verdict_; }

  struct Memory {
    void* address;
    /// For a frozen weight, the same `frozen_forms` at each call for as long as it is unchanged.
    std::shared_ptr<PackedForms> packed_forms = nullptr;
  };
  /// Which of float32's heavy nodes may round their operands to TF32.
  struct Precision {
    bool tf32_products = false, tf32_convolutions = false;
  };
  /// Runs or queues the work on dense tensors. The caller keeps them alive until that is done, and the outputs must be
  /// aligned to 64 bytes.
  void operator()(std::span<const Memory> inputs, std::span<void* const> outputs, Precision precision) const;

 private:
  Trace record(const Body& body) const;
  void run_through_graph(const Storages& inputs, const Storages& outputs) const;

  std::vector<Input> inputs_;
  Place place_;
  /// Only the graph runs opaque nodes, and tells the profiler what it runs. Everything else takes the `runner_`.
  Replay replay_;
  std::optional<RoutineRunner> runner_;
  Storages constants_;
  std::vector<std::size_t> output_bytes_;
  bool gives_verdict_ = false;
};

/// Returns the axis that the planner would put innermost in each of the `vars`, if they were intermediates. A result
/// that is laid out so needs no transposing.
std::vector<int> natural_inner_axes(std::span<const Var> vars);

}  // namespace jute
