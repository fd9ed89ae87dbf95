#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "jit/backend/loop_builder.h"
#include "jit/ir/nest.h"

namespace jute::jit {

/// What the kernel around a nest has settled about its values.
struct KernelMemory {
  /// The address of element 0 of each value that does not lie in its own memory: locals, partial results and Records.
  std::unordered_map<ValueId, Code> origins;
  /// The results that the kernel does not read again.
  std::vector<ValueId> streamable;
  /// The kernel::Compensation of a scatter that adds through one.
  std::optional<Code> compensation;
};

/// The vectors that one pass of a loop's body handles.
struct Lanes {
  int copies = 1;
  /// In the masked loop, for each copy, the number of elements that are left and the lanes that hold one. In the other,
  /// every lane does, and every border is known to be kept.
  std::vector<Code> counts = {}, masks = {};

  bool are_masked() const { return !masks.empty(); }
  std::optional<Code> live(int copy) const { return are_masked() ? std::optional(masks[copy]) : std::nullopt; }
};

/// Writes the work at a nest's points as vector code, for whoever writes the loops around it. Each value is defined
/// once, in the outermost loop that it varies in.
class PointEmitter {
 public:
  PointEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const KernelMemory& memory,
               int vector_axis, int lane_count);

  const Dependence& dependence() const { return dependence_; }

  void set_coordinate(int axis, Code counter) { coordinates_[axis] = std::move(counter); }
  const Code& coordinate(int axis) const { return coordinates_[axis]; }
  void set_lanes(Lanes lanes) { lanes_ = std::move(lanes); }
  const Lanes& lanes() const { return lanes_; }

  /// Whether the unmasked loop may take this condition for granted: its range can be solved for along the vector axis.
  bool is_solvable_border(ExprId condition) const;

  /// Makes `load` read from `row`, which is indexed by the vector axis alone.
  void redirect(ExprId load, Code row) { redirected_[load] = std::move(row); }

  /// Makes the vector loop ask for what lies `elements` beyond `load`.
  void prefetch_beyond(ExprId load, Code elements) { prefetches_[load] = std::move(elements); }

  Code value(ExprId id, int copy);
  /// An index that does not vary along the vector axis.
  Code scalar(const Index& index);
  /// The address of an element whose index does not vary along the vector axis.
  Code address(ValueId value, const Index& index, bool is_written);

  /// One vector for each copy.
  std::vector<Code> read_back(const Store& store);
  void write(const Store& store, const std::vector<Code>& vectors);
  void scatter(const Store& store);

  /// `loop` runs over the tiny `axis`. What it writes as the components of whole points is stored after it, in order.
  void interleave_writes(int axis, const std::function<void()>& loop);

 private:
  /// An index in its parts: what is the same in all lanes, and what is not.
  struct Access {
    Code base;
    Index varying;
    /// If `varying` is a multiple of the vector axis.
    std::optional<std::int64_t> stride;
    Code stride_code;
    bool is_guarded = false;
  };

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

  Lanes lanes_;
  std::vector<Code> coordinates_;
  std::unordered_map<ExprId, Code> redirected_, prefetches_;
  /// Where the components of each interleaved value wait.
  std::unordered_map<ValueId, Code> components_;
  int component_axis_ = 0;
  std::vector<Scoped<std::vector<Code>>> values_;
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
