/// Follows what one thread records during the call of a function, and makes a Trace of it. The call runs as usual, and
/// may sync. Everything here needs the graph's lock, but for `current` and the static functions.
#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/graph/trace.h"

namespace jute {

/// A function that is being traced has read a value which differs from call to call.
struct CaptureError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Tape {
 public:
  /// Becomes the calling thread's `current` Tape until it is destroyed. Under a dry one, recording runs nothing.
  explicit Tape(bool is_dry = false);
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Null unless this thread is being traced.
  static Tape* current() { return open_tapes_.load(std::memory_order_relaxed) == 0 ? nullptr : of_this_thread(); }

  static bool is_dry() { return current() != nullptr && current()->is_dry_; }

  /// Hides the thread's Tape while the code of an opaque node runs, since a replay runs that code too.
  class Pause {
   public:
    Pause() : tape_(std::exchange(of_this_thread(), nullptr)) {}
    ~Pause() { of_this_thread() = tape_; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Tape* tape_;
  };

  // These three do nothing on a thread that is not being traced.

  /// Says that the call cannot be replayed. `reason` follows the words "the function".
  static void spoil(std::string_view reason);
  /// Throws CaptureError, with the user's line, if `var` may differ from call to call. `act` leads the message.
  static void require_constant(const Var& var, std::string_view act);
  /// Says that the function has looked at one of the caller's numbers, so the Trace holds only for its present value.
  static void pin_number(int index);

  /// Makes a computed Var the next input. If another input has its node, it gets a node of its own.
  void add_input(Var& var);

  /// The runtime calls these as it records. `note_node` takes any node but a buffer that was made from data.
  Trace::Value& note_node(const Node& node, const Operation& operation, const Operands& operands,
                          const Arguments& arguments);
  void note_opaque(std::shared_ptr<Opaque> opaque, std::span<const Var> operands, std::span<const Var> results);
  Varying note_draw() { return {Varying::Kind::draw, trace_.draws++}; }
  /// `copy` has the present contents of `exposed`.
  void note_copy(const Node& exposed, const Node& copy);
  /// The memory of a constant is being lent, and so may change.
  void note_loan(const Node& node) { ids_.erase(node.sequence); }
  void note_state_update(const Node& previous, const Node& updated);
  /// A gradient is about to pass through `history`.
  void note_gradient(const History& history);
  /// Returns null for a node that the Tape does not know.
  Trace::Value* value_of(const Node& node);

  /// Why the call cannot be replayed, or "" if it can.
  const std::string& obstacle() const { return obstacle_; }
  const std::set<int>& pinned_numbers() const { return pinned_numbers_; }
  /// Call this once. The Trace is of no use if there is an `obstacle` afterwards.
  Trace finish(std::span<const Var> outputs);

 private:
  static Tape*& of_this_thread() {
    static constinit thread_local Tape* tape = nullptr;
    return tape;
  }

  bool is_own(const Node& node) const;
  /// Whether a value may differ from call to call.
  bool varies(int id) const { return varies_[id] || trace_.values[id].varying; }
  int add(const Node& node, Trace::Value value, bool varies);
  int id_of(const Node* node);
  void copy_histories(std::span<const Var> outputs);
  Trace::Tensor tensor_of(const Var& var);
  void drop_needless_values();

  static std::atomic<int> open_tapes_;

  bool is_dry_;
  Trace trace_;
  /// These two are by sequence number, so that the Tape keeps nothing alive and the call runs just as it would without.
  std::unordered_map<std::int64_t, int> ids_, history_ids_;
  std::vector<bool> varies_;
  /// The newest node and history from before the call.
  std::int64_t last_older_node_, last_older_history_;
  std::set<int> pinned_numbers_;
  std::string obstacle_;
};

}  // namespace jute
