/// The elements that an array of `jute.numpy` shares with its views.
#pragma once

#include <cstdint>
#include <utility>

#include "bindings/ndarray/numpy_api.h"
#include "runtime/graph/tape.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"

namespace jute::numpy {

/// An operation on at most this many elements costs less in NumPy than it costs to record and plan.
inline constexpr std::int64_t kSmallSize = 8192;
/// Nothing fuses with a matrix product, so NumPy's is as good up to a far larger size.
inline constexpr std::int64_t kSmallProductSize = 1 << 20;

/// How many calls of `grad` this thread is inside.
inline int& gradient_depth() {
  static constinit thread_local int depth = 0;
  return depth;
}

/// Whether a gradient or a trace needs every operation in the graph, so that none may run in NumPy.
inline bool must_record() { return gradient_depth() > 0 || Tape::current() != nullptr; }

/// Holds the graph's lock while operators are recorded. They keep no history until `note_operand` is given a Var that
/// has some.
class Recording {
 public:
  /// How many operations on small arrays alone lead to the operands that have been read.
  struct Chain {
    int length = 0;
    bool has_large_operand = false;

    int length_of_result() const { return has_large_operand ? 0 : length + 1; }
  };
  static Chain& chain() {
    static constinit thread_local Chain chain{0, false};
    return chain;
  }

  Recording() : had_no_grad_(std::exchange(no_grad(), true)), outer_chain_(std::exchange(chain(), {0, false})) {}
  ~Recording() {
    no_grad() = had_no_grad_;
    chain() = outer_chain_;
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  static void note_operand(const Var& var) {
    if (gradient_depth() > 0 && var.requires_grad()) no_grad() = false;
  }

 private:
  GraphLock lock_;
  bool had_no_grad_;
  Chain outer_chain_;
};

/// A Var that is repointed by each write, so that every view sees the write, and no value that was read before does.
///
/// A loop over single elements or short rows cannot be fused to any gain. So a Buffer that is accessed in small parts
/// many times in a row becomes "eager": its memory is lent to NumPy, which runs small operations on it at once. The
/// next large operation takes the memory back. Neither step copies it. The same holds for a Buffer at the end of a long
/// chain of operations on small arrays.
class Buffer {
 public:
  explicit Buffer(Var var);
  /// Takes over a dense ndarray that nothing else refers to.
  Buffer(nb::object ndarray, Dtype dtype, const Shape& shape, bool is_eager);

  Dtype dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  bool is_eager() const { return is_eager_; }
  /// Whether it is eager, or should become so at the next small operation.
  bool prefers_eager() const;

  /// Ends the eager state. Use these two within a Recording.
  Var& var();
  void assign(Var value);

  /// Memory on the host, and the object that keeps it alive. While that object lives, writes go to this memory.
  struct Loan {
    nb::object owner;
    char* data;
  };
  /// Computes the elements, and lends them.
  Loan lend();
  void make_eager();
  /// Whether an ndarray that jute does not control shares the memory. It ends the eager state.
  bool is_shared();
  /// Returns the elements if reading them needs no sync, and else null. Hold the graph's lock unless it is eager.
  const char* computed_data() const;

  /// These two count the small accesses in a row. The first may make the Buffer eager.
  void note_subscript(std::int64_t elements);
  void note_recorded(std::int64_t elements);
  /// Calls `record`, which gathers or scatters so many elements. Its operand is all of the Buffer, which must not
  /// count.
  void note_advanced_subscript(std::int64_t elements, const auto& record) {
    const int before = small_accesses_;
    record();
    if (elements > kSmallSize) return;
    small_accesses_ = before;
    note_subscript(elements);
  }

  /// Whether a gradient may pass through the elements.
  bool has_history() const { return var_.defined() && var_.requires_grad(); }

 private:
  /// Undefined until the elements of an ndarray are first recorded.
  Var var_;
  Loan loan_{};
  Dtype dtype_;
  bool is_eager_ = false;
  int small_accesses_ = 0;
  int chain_length_ = 0;
  Shape shape_;
};

}  // namespace jute::numpy
