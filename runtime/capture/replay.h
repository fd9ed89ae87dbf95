/// Repeats a Trace on other inputs, with none of the checks and choices that recording it took.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/capture/routine_runner.h"
#include "runtime/graph/trace.h"

namespace jute {

/// Any number of threads may use one Replay at once.
class Replay {
 public:
  /// `replaces_inputs` says that some outputs take the place of inputs, whose memory they should be able to reuse.
  Replay(Trace trace, bool replaces_inputs);

  const Trace& trace() const { return trace_; }

  /// Whether the Trace holds for `inputs`, given that their dtypes, shapes and gradient flags are the traced ones.
  bool holds_for(std::span<const Var> inputs) const;

  using Numbers = std::function<double(int index)>;
  /// Returns the outputs, with the histories that recording would have given them. Call it under the graph's lock.
  ///
  /// If it can, it runs one Plan straight away and makes nodes only for the outputs, for which it may release the
  /// lock. Otherwise it adds all the Trace's nodes to the graph, and they run at the next sync.
  std::vector<Var> operator()(std::span<const Var> inputs, const Numbers& numbers) const;

 private:
  /// Returns a stopped Var for each output, or nothing if only the graph can deal with these inputs.
  std::optional<std::vector<Var>> run_directly(std::span<const Var> inputs, const Numbers& numbers,
                                               const Generator& first) const;
  /// Returns an entry for each value: a stopped Var, if the outputs or their histories need it.
  std::vector<Var> add_nodes(std::span<const Var> inputs, const Numbers& numbers, const Generator& first) const;
  /// Gives the `outputs` their histories, which may save some of the `values`.
  void add_histories(std::span<const Var> inputs, std::span<const Var> values, std::span<Var> outputs) const;

  Trace trace_;
  /// For each value, the last one that reads it. It is past the end for a value that is needed afterwards.
  std::vector<int> last_readers_;
  std::optional<RoutineRunner> direct_;
  Storages constants_;
  /// The values that are the caller's numbers.
  std::vector<int> numbers_;
};

}  // namespace jute
