/// What one call of a function recorded, in a form that holds no node and can be replayed on other inputs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/history.h"
#include "runtime/graph/opaque.h"

namespace jute {

/// A scalar whose bits differ from one replay to the next.
struct Varying {
  enum class Kind : std::uint8_t { number, draw, seed };

  Kind kind;
  /// Which of the caller's numbers it is, or how many draws the function has made before this one.
  int index = 0;
  /// Converts a number to the scalar's dtype.
  std::int64_t (*bits_of)(double number, Dtype dtype) = nullptr;
};

struct Trace {
  static constexpr int kNone = -1;

  /// A node. A buffer is one of the `inputs`, or else a constant with `storage`.
  struct Value {
    Operation operation;
    Dtype dtype;
    Shape shape;
    SmallVector<int, 3> operands = {};
    Arguments arguments = {};
    std::shared_ptr<Storage> storage = nullptr;
    std::optional<Varying> varying = std::nullopt;
    /// For an opaque node, its position in `calls`.
    int call = kNone;
    /// For a checked index, the operator and the user's line.
    std::string call_site = {};
    bool in_gradient = false, stops_fusion = false;
  };

  struct Call {
    std::shared_ptr<Opaque> opaque;
    std::vector<TensorType> types;
  };

  /// A Var. Histories are numbered with those of the inputs first, and then `histories`.
  struct Tensor {
    int value, history;
    bool has_axes;
  };

  /// A History that was made during the call, and that a result's gradient passes through. The fields are History's.
  struct PastStep {
    struct Edge {
      int parent, saved;
    };

    Dtype dtype;
    Shape shape, source_shape;
    GradientRule rule;
    Operation operation;
    /// Those of a fork are numbers of histories.
    Arguments arguments;
    std::vector<Edge> edges;
    int saved_result;
    Route route;
    int output_count, output;
    bool is_marked, is_paused, reads_replaced_target, has_lost_ancestors;
    /// Makes a custom gradient anew from `custom_vars`.
    CustomGradient::Maker make_custom;
    std::vector<Tensor> custom_vars;
  };

  /// Operands come before their users. Only what a result, a history or an effect needs is left.
  std::vector<Value> values;
  std::vector<Call> calls;
  /// The value of each input, or kNone if nothing needs it.
  std::vector<int> inputs;
  std::vector<Tensor> outputs;
  /// Parents come before their children.
  std::vector<PastStep> histories;
  /// The values that `note_state_update` was given.
  std::vector<std::pair<int, int>> state_updates;
  int draws = 0;
  bool takes_gradients = false;
};

}  // namespace jute
