/// Writes the loads, arithmetic and addresses of a nest's points as scalar CUDA code.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/backend/loop_builder.h"
#include "jit/cuda/schedule.h"

namespace jute::jit::cuda {

/// Where a kernel keeps the values that are not in their own memory.
struct KernelMemory {
  /// The address that element 0 would have. It may lie outside the memory that is really there.
  std::map<ValueId, Code> origins;
  /// For each value with one element per row, the variable that holds the current row's element.
  std::map<ValueId, Code> registers;
};

/// A point of the nest that one thread takes, or a pack of `width` neighbours along the vector axis, its lanes.
struct ThreadPoint {
  /// The variables that hold the first lane's coordinates, as far as they are known.
  std::vector<Code> coordinates;
  int width = 1;
  /// False if the point is past the end of its loop. Its coordinates then repeat another point of the same thread and
  /// step, so loads need no test. Only stores and totals do.
  std::optional<Code> live = std::nullopt;
  /// The point's flat number in the loop that made it.
  Code number = {};
};

/// A number that a kernel divides by.
class Divisor {
 public:
  /// With `is_literal` the divisor is written into the source. Otherwise it becomes arguments for a multiplication and
  /// a shift.
  Divisor(LoopBuilder& builder, std::int64_t divisor, bool is_literal, bool is_wide);

  /// The dividend must not be negative.
  Code quotient(Code dividend) const;
  Code remainder(Code dividend, Code quotient) const {
    return code("{0} - {1} * {2}", std::move(dividend), std::move(quotient), divisor_);
  }

 private:
  Code divisor_;
  std::vector<Code> magic_;
  bool is_wide_;
};

/// Writes the scalar work of a nest at any points. Each value is computed once for all points that share the
/// coordinates that it depends on, and is hoisted out of the other loops. All points use the same argument words.
class PointEmitter {
 public:
  PointEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const KernelMemory& memory,
               int vector_axis);

  /// Returns the variable that holds an expression's value, and writes its definition first if there is none in scope.
  Code value(ExprId id, const ThreadPoint& point, int lane);
  /// Returns the condition under which guard `id` and those around it hold, or nothing if there is no guard.
  std::optional<Code> guard(ExprId id, const ThreadPoint& point, int lane);
  /// Supplies the value of `load` at `point`, so that it is not read from memory.
  void provide(ExprId load, const ThreadPoint& point, int lane, Code value);
  /// Issues all loads of a step before its arithmetic. That has branches, past which the compiler would not move them.
  void load_early(std::span<const ThreadPoint> points);

  bool is_packed(const Access& access) const { return cuda::is_packed(dependence_, access, vector_axis_); }
  /// Returns the part of an address that all points share.
  Code base(const Access& access);
  Code address(const Access& access, const ThreadPoint& point, int lane);

 private:
  /// A variable that holds some quantity at one point. `key` is the lane and the coordinates that the quantity depends
  /// on.
  struct Known {
    SmallVector<int, 6> key;
    LoopBuilder::Scope scope;
    Code variable;
  };
  using Memo = std::vector<Known>;

  /// An Index, with the code of its constant part and of its factors.
  struct Sum {
    Index index;
    bool is_wide;
    std::optional<Code> start;
    std::vector<Code> factors;
    Memo memo = {};
  };

  struct Division {
    std::int64_t by;
    Sum dividend;
    Divisor divisor;
    Memo memo = {};
  };

  /// What has been written for one Expr.
  struct Site {
    Memo values, packs;
    std::optional<Sum> sum;
    /// The argument word of a scalar's value, a condition's extent or a checked index's fault record.
    std::optional<Code> word;
  };

  struct Address {
    Code base;
    Sum* offset;
  };

  /// Returns the variable that `memo` has for this point. If none is in scope, it defines one with `compute`.
  template <class Compute>
  Code remembered(Memo& memo, Axes axes, const ThreadPoint& point, int lane, const std::string& type, const char* stem,
                  const Compute& compute);
  Code compute(ExprId id, const ThreadPoint& point, int lane);
  Code load(ExprId id, const ThreadPoint& point, int lane);
  Code apply(ExprId id, const ThreadPoint& point, int lane);
  const Address& address_of(const Access& access);

  bool is_wide(const Index& index) const;
  Sum sum_of(const Index& index, bool is_wide, bool has_start);
  Code evaluate(Sum& sum, const ThreadPoint& point, int lane);
  Code evaluate(const Atom& atom, bool is_wide, const ThreadPoint& point, int lane);
  Code divide(const Atom& atom, const ThreadPoint& point, int lane);

  LoopBuilder& builder_;
  const Program& program_;
  const Nest& nest_;
  const KernelMemory& memory_;
  const Dependence dependence_;
  const int vector_axis_;
  /// Indexed by ExprId.
  std::vector<Site> sites_;
  std::map<const Index*, Address> addresses_;
  /// Accesses to one value that differ by a constant, as a stencil's do, share an offset.
  std::deque<std::pair<ValueId, Sum>> offsets_;
  std::deque<Division> divisions_;
};

}  // namespace jute::jit::cuda
