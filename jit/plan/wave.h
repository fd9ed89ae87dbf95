/// How a Program with opaque nodes runs: in waves, each a Program of its own followed by some opaque nodes.
///
/// An opaque node may fail, or call jute itself, so the graph must be whole whenever one runs. Each wave therefore
/// stores what later waves read of it, and the runtime settles those values before it goes on.
#pragma once

#include <optional>
#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

struct Wave {
  struct Result {
    ValueId value;
    /// If set, the value is stored with this axis moved to the end, and read through a view that moves it back. So
    /// activations stay channels-last between two convolutions that have an opaque node between them.
    std::optional<int> inner_axis;
  };

  /// What the wave's Program stores: the operands of its opaque nodes, and the values that later waves read. For the
  /// last wave, the kept values that remain.
  std::vector<Result> results;
  /// The opaque nodes that run after that Program, in order. The last wave has none.
  std::vector<ValueId> opaque;
};

/// Returns the reindex that moves axis `from` of a `source` of this shape to position `to`. It has no operands yet.
Value axis_move(Dtype dtype, const Shape& source, int from, int to);

struct WaveProgram {
  Program program;
  /// For each value, the value of the whole Program that it stands for.
  std::vector<ValueId> origin;
};

/// Returns the Program of each of the `waves` of `whole`, in which what earlier waves have stored are buffers. This
/// serves to describe the waves. To run one, the runtime takes its Program from the graph as it is by then.
std::vector<WaveProgram> programs_of(const Program& whole, const std::vector<Wave>& waves);

}  // namespace jute::jit
