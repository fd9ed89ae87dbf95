/// Writes the loads, arithmetic and stores of a nest's points as vector code.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "jit/backend/loop_builder.h"
#include "jit/ir/nest.h"

namespace jute::jit {

/// What the surrounding kernel has decided about its values' memory.
struct KernelMemory {
  /// The address of element 0 of each value that is not in its own memory: locals, partial results and field copies.
  std::unordered_map<ValueId, Code> origins;
  /// The results that the kernel does not read again, whose stores may bypass the caches.
  std::vector<ValueId> streamable;
  /// Whether a vector loop ends, and the next starts, inside a cache line.
  bool cuts_cache_lines = false;
  /// The variable that holds the kernel::Compensation, if the scatter is compensated.
  std::optional<Code> compensation;
};

/// The vectors that one iteration of the vector loop handles. Each of them is a copy of the unrolled body.
struct Lanes {
  int copies = 1;
  /// For each copy of the masked loop: how many elements are left, and the lanes that hold one. Both are empty in the
  /// unmasked loop, where every lane is live and every border condition holds.
  std::vector<Code> counts = {}, masks = {};

  bool are_masked() const { return !masks.empty(); }
  std::optional<Code> live(int copy) const { return are_masked() ? std::optional(masks[copy]) : std::nullopt; }
};

/// Writes the work at a nest's points as vector code. The caller writes the loops around it. Each value is defined
/// once, and hoisted out of the loops in which it does not vary.
class PointEmitter {
 public:
  PointEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const KernelMemory& memory,
               int vector_axis, int lane_count);

  const Dependence& dependence() const { return dependence_; }

  void set_coordinate(int axis, Code counter) { coordinates_[axis] = std::move(counter); }
  const Code& coordinate(int axis) const { return coordinates_[axis]; }
  void set_lanes(Lanes lanes) { lanes_ = std::move(lanes); }
  const Lanes& lanes() const { return lanes_; }

  /// Whether the range in which this condition holds can be solved for along the vector axis. The unmasked loop then
  /// runs only in that range, and skips the test.
  bool is_solvable_border(ExprId condition) const;
  /// The same for a condition that picks what fills a border's margin, such as the elements that a roll brings round.
  /// The unmasked loop runs only where it fails.
  bool is_solvable_margin(ExprId condition) const;

  /// Says that the loop over a kept `axis` is inside the vector loop, which therefore meets all of its borders.
  void note_inner_loop(int axis) { inner_axes_.add(axis); }

  /// Says whether `condition` holds at all the points that are written next.
  void assume(ExprId condition, bool holds) { assumed_[condition] = holds; }
  void forget_assumptions() { assumed_.clear(); }

  /// Makes `load` read from `row`, which is indexed by the vector axis alone.
  void redirect(ExprId load, Code row) { redirected_[load] = std::move(row); }

  /// Makes the vector loop prefetch what lies `elements` beyond `load`.
  void prefetch_beyond(ExprId load, Code elements) { prefetches_[load] = std::move(elements); }

  /// Returns the variable that holds an expression's value, and writes its definition first if there is none in scope.
  Code value(ExprId id, int copy);
  /// Returns an index that does not vary along the vector axis, as a scalar.
  Code scalar(const Index& index);
  /// Returns the mask of the live lanes in which `index` lies from `begin` up to `end`.
  Code lanes_within(const Index& index, const Code& begin, const Code& end);
  /// Returns the address of an element whose index does not vary along the vector axis.
  Code address(ValueId value, const Index& index, bool is_written);

  /// Loads what the store's target holds at the current points: one vector for each copy.
  std::vector<Code> read_back(const Store& store);
  void write(const Store& store, const std::vector<Code>& vectors);
  void scatter(const Store& store);

  /// Runs `loop`, which writes a loop over the tiny `axis`. Stores whose innermost axis that is are collected in
  /// registers, and written interleaved after the loop.
  void interleave_writes(int axis, const std::function<void()>& loop);

 private:
  /// An address in two parts: the one that is the same in all lanes, and the one that varies.
  struct Access {
    Code base;
    Index varying;
    /// The stride along the vector axis, if `varying` is a multiple of that coordinate.
    std::optional<std::int64_t> stride;
    Code stride_code;
    bool is_guarded = false;
  };

  /// Code that can be reused while `scope` is open.
  template <class T>
  struct Scoped {
    LoopBuilder::Scope scope;
    T content;
  };

  bool varies(Axes axes) const { return axes.has(vector_axis_); }
  std::pair<Index, Index> split(const Index& index) const;

  std::vector<Code> compute(ExprId id, int copies);
  Code compute_apply(ExprId id, int copy);
  Code compute_condition(const Expr& expr, int copy);
  bool is_solvable(ExprId condition) const;
  bool is_known_to_fail(ExprId guard, bool per_lane) const;
  std::optional<Code> guard_mask(ExprId guard, bool per_lane, int copy);
  std::optional<Code> active_mask(ExprId guard, bool per_lane, int copy);

  Access access(ValueId value, const Index& index, bool is_written);
  Code first_lane(const Access& access, int copy);
  Code load(const Access& access, const std::optional<Code>& mask, int copy);
  Code offsets(const Index& varying, int copy);
  void prefetch(ExprId load, const Access& access);
  std::optional<Code> bypass_cache_word(ValueId value, const Index& index);

  Code add_terms(Code sum, const Index& index);
  Code scalar_atom(const Atom& atom);
  Code vector_index(const Index& index, bool is_wide, int copy);
  Code factor_code(std::int64_t factor);
  Code times(Code term, std::int64_t factor);
  Code lane_zero(int copy) const;

  LoopBuilder& builder_;
  const Program& program_;
  const Nest& nest_;
  const KernelMemory& memory_;
  const Dependence dependence_;
  const int vector_axis_;
  const int lane_count_;

  Axes inner_axes_;
  Lanes lanes_;
  std::vector<Code> coordinates_;
  std::unordered_map<ExprId, bool> assumed_;
  std::unordered_map<ExprId, Code> redirected_, prefetches_;
  /// The variable that collects the components of each interleaved value.
  std::unordered_map<ValueId, Code> components_;
  int component_axis_ = 0;
  std::vector<Scoped<std::vector<Code>>> values_;
  std::vector<bool> is_margin_;
  std::vector<Scoped<std::pair<Atom, Code>>> divisions_;
  struct KnownAddress {
    ValueId value;
    Index index;
    bool is_written;
    Code code;
  };
  std::vector<Scoped<KnownAddress>> addresses_;
};

}  // namespace jute::jit
