/// The interfaces that gradient rules implement, and the walk over history that calls them.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/graph/var.h"

namespace jute {

/// A gradient cannot be computed in full, as when history that it needs has been freed.
struct GradientError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A recorded node, as its gradient rule sees it. The shapes are those of nodes, so a tensor without axes has [1].
class Backward {
 public:
  Backward(History& history, const Var& upstream) : history_(history), upstream_(upstream) {}
  Backward(const Backward&) = delete;
  Backward& operator=(const Backward&) = delete;

  /// The gradient of the result, with its shape and dtype.
  const Var& upstream() const { return upstream_; }
  const Operation& operation() const;
  const Arguments& arguments() const;
  int operand_count() const;

  /// A rule may ask only for the values that its Reads names. They carry their history, so gradients have gradients.
  Var operand(int position) const;
  Var result() const;

  /// Empty at first, and shared by the calls for one node's operands, so that they can record common work once.
  Var& memo() const { return memo_; }

  /// Takes the sum of the gradients that the operand has been given so far, if any. The rule's result must include it.
  /// So a gradient that touches few elements can be added in place.
  Var take_sum_so_far() const { return std::move(*sum_so_far_); }
  void set_sum_so_far(Var& sum) { sum_so_far_ = &sum; }

  /// Return an operand's shape and dtype, without its saved value. `position` must be the operand whose gradient is
  /// being asked for. `operand_shape` also takes a scatter's source.
  const Shape& operand_shape(int position) const;
  Dtype operand_dtype(int position) const;

 private:
  History& history_;
  const Var& upstream_;
  mutable Var memo_;
  Var* sum_so_far_ = nullptr;
};

struct GradientRule {
  /// Returns the gradient of one float operand, with its shape and dtype, or an undefined Var for zero.
  Var (*gradient)(const Backward& node, int position) = nullptr;
  Reads reads = Reads::nothing;
};

/// The rule of an identity.
inline Var pass_through(const Backward& node, int /*position*/) { return node.upstream(); }

/// The gradient of several outputs at once, by code that the runtime knows nothing of.
class CustomGradient {
 public:
  virtual ~CustomGradient() = default;

  /// Returns the gradient of each input, with its shape and dtype, given that of each output. An undefined Var is zero.
  /// The graph's lock is not held.
  virtual std::vector<Var> gradients(std::span<const Var> upstream) = 0;

  /// Lets a replay make such a rule for other tensors. Adds the Vars that the rule holds to `vars`, and returns what
  /// makes a rule from their like. It holds no Var itself, and is null if there is no way.
  using Maker = std::function<std::shared_ptr<CustomGradient>(std::span<const Var> vars)>;
  virtual Maker maker(std::vector<Var>& /*vars*/) const { return nullptr; }
};

/// New handles on the values of `outputs`, whose gradients reach `inputs` through `rule` alone. The rule is destroyed
/// with the history, on a thread that is dropping a Var.
std::vector<Var> with_custom_gradient(std::span<const Var> inputs, std::span<const Var> outputs,
                                      std::shared_ptr<CustomGradient> rule);

/// Records the gradient of each target, given `seed` as the gradient of `loss`, and summing with `add`. A target that
/// is stopped or out of reach gets an undefined Var. Unless `retain_history`, the history between loss and targets is
/// freed. Throws GradientError if a gradient would need history that has been freed.
std::vector<Var> propagate_gradients(const Var& loss, const Var& seed, std::span<const Var> targets,
                                     Var (*add)(const Var&, const Var&), bool retain_history);

}  // namespace jute
