/// Runs a Routine straight on memory, with no node.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/plan/routine.h"
#include "runtime/device/device.h"
#include "runtime/graph/trace.h"
#include "runtime/process/generator.h"

namespace jute {

using Storages = std::vector<std::shared_ptr<Storage>>;

/// Returns the Routine of a `trace` with no opaque node. Its inputs are the trace's, and then the `constants`, which
/// this fills. Its values are numbered as the trace's, and all its inputs are kept.
jit::Routine routine_of(const Trace& trace, Storages& constants);

/// Use it under the graph's lock, which it may release (GraphLock::is_outermost).
class RoutineRunner {
 public:
  explicit RoutineRunner(jit::Routine routine);

  const jit::Routine& routine() const { return routine_; }

  /// Plans the Routine and loads its kernels, so that its first run need not.
  void prepare(Device& device, const jit::PlanOptions& options) const;

  struct Outcome {
    Storages outputs;
    /// If there is one, the outputs are of no use.
    std::optional<IndexFault> fault;
  };
  /// `arguments` are the Routine's, with any change of the caller's. Random values start at `first`. The `inputs` must
  /// be checked values, and the caller must hold no other reference to one that the Routine may overwrite.
  Outcome run(std::span<const std::shared_ptr<Storage>> inputs, std::vector<std::int64_t> arguments,
              const Generator& first, Device& device, const jit::PlanOptions& options) const;

  /// The same, but it writes to the caller's `outputs`, and does not wait for a device that only queues the work. Such
  /// a device reports no fault: see jit::add_verdict.
  std::optional<IndexFault> run_into(std::span<const std::shared_ptr<Storage>> outputs,
                                     std::span<const std::shared_ptr<Storage>> inputs, Device& device,
                                     const jit::PlanOptions& options) const;

 private:
  void set_draws(std::span<std::int64_t> arguments, const Generator& first) const;
  /// Returns an entry for each value, of which those of the inputs are filled.
  Storages memory_with(std::span<const std::shared_ptr<Storage>> inputs, Place place) const;

  jit::Routine routine_;
  /// Stands for the Routine in the cache of Plans.
  std::int64_t serial_;
};

/// Returns the state of the generator, and moves it on by `draws`.
Generator take_draws(int draws);

}  // namespace jute
