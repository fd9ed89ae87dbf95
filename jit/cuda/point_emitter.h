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

/// Where a kernel's own values are, if not in their memory.
struct KernelMemory {
  /// The address of element 0, which need not exist.
  std::map<ValueId, Code> origins;
  /// The values that have one element for each row: the variable that holds the current row's.
  std::map<ValueId, Code> registers;
};

/// Points that are neighbours along the vector axis: its lanes.
struct ThreadPoint {
  /// The variables that hold the first lane's coordinates, so far as they are known.
  std::vector<Code> coordinates;
  int width = 1;
  /// Where this fails, the place stands for one past the end. It then repeats a place that the same thread takes in the
  /// same step, so loads need no test, and only stores and totals do.
  std::optional<Code> live = std::nullopt;
  /// Its number in the order of the loop that made it.
  Code number = {};
};

/// A number that a kernel divides by.
class Divisor {
 public:
  /// A tiny divisor may be written into the source. Another becomes words for a multiplication and a shift.
  Divisor(LoopBuilder& builder, std::int64_t divisor, bool is_literal, bool is_wide);

  /// For a dividend that is not negative.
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
/// coordinates that it depends on, outside the loops that it does not depend on. All points use the same words.
class PointEmitter {
 public:
  PointEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const KernelMemory& memory,
               int vector_axis);

  Code value(ExprId id, const ThreadPoint& point, int lane);
  /// Nothing, if there is no guard.
  std::optional<Code> guard(ExprId id, const ThreadPoint& point, int lane);
  /// Says what a load gives at a place, so that it is not read from memory.
  void provide(ExprId load, const ThreadPoint& point, Code value);
  /// Starts all loads of a step before its arithmetic, which has branches that the compiler would not move them past.
  void load_early(std::span<const ThreadPoint> points);

  bool is_packed(const Access& access) const { return cuda::is_packed(dependence_, access, vector_axis_); }
  /// The part of an address that all points share.
  Code base(const Access& access);
  Code address(const Access& access, const ThreadPoint& point, int lane);

 private:
  /// The variables that hold one thing at several points.
  struct Known {
    SmallVector<int, 6> key;
    LoopBuilder::Scope scope;
    Code variable;
  };
  using Memo = std::vector<Known>;

  /// An Index with its words.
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

  struct Site {
    Memo values, packs;
    std::optional<Sum> sum;
    /// A scalar's value, a condition's extent or a checked index's record.
    std::optional<Code> word;
  };

  struct Address {
    Code base;
    Sum* offset;
  };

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
  /// By Expr.
  std::vector<Site> sites_;
  std::map<const Index*, Address> addresses_;
  /// Accesses to one value that differ by a constant, as a stencil's do, share an offset.
  std::deque<std::pair<ValueId, Sum>> offsets_;
  std::deque<Division> divisions_;
};

}  // namespace jute::jit::cuda
