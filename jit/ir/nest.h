/// A loop nest before it is scheduled: what happens at each point of a box, in no particular order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jit/ir/program.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {

/// A position in Nest::exprs.
using ExprId = int;
inline constexpr ExprId kNoExpr = -1;

/// One element's worth of work. In its `index`, offset k is the Program's argument k, and data k is Expr k.
struct Expr {
  enum class Kind : std::uint8_t {
    scalar,     ///< The scalar `value`.
    index,      ///< The integer `index`.
    load,       ///< Element `index` of `value`'s memory. Where `guard` fails, it is 0 and touches nothing.
    apply,      ///< `prim` of the operands. A checked index reports its fault as `value`'s where `guard` holds.
    condition,  ///< 0 <= `index` < `extent`. As a guard, it holds where this and its own `guard` do.
    guarded,    ///< The first operand where `guard` holds, else the second.
  };

  Kind kind;
  Dtype dtype;
  Prim prim = Prim::cast;
  std::array<ExprId, 3> operands{kNoExpr, kNoExpr, kNoExpr};
  ExprId guard = kNoExpr;
  ValueId value = 0;
  Index index = 0;
  std::int64_t extent = 0;
  /// Whether a condition should hold everywhere but in a margin, as padding's does. Loops are split at the margin.
  bool is_border = false;
};

/// Writes `expr` to element `index` of `value`'s memory, or combines it with what other points write there.
struct Store {
  ValueId value;
  ExprId expr;
  Index index;
  std::optional<Combine> combine = std::nullopt;
  ExprId guard = kNoExpr;
};

/// A scatter combines into memory that holds a value already, in row-major order of the points.
struct Scatter {
  /// The target's outermost index and its extent. Threads can share the work by each owning a range of that index.
  Index owner;
  std::int64_t owners;
};

/// At each point of the box `extents`, a nest evaluates `exprs` and performs `stores`.
struct Nest {
  Shape extents;
  /// The axes along which points may write the same element.
  Axes reduced;
  /// Operands come before their users.
  std::vector<Expr> exprs;
  std::vector<Store> stores;
  std::optional<Scatter> scatter;

  int rank() const { return extents.rank(); }
  /// Whether kernels are compiled for the exact extent of `axis`. That is never so for the outermost axis, the batch.
  bool is_tiny(int axis) const { return axis > 0 && extents[axis] <= kTinyExtent; }

  /// Calls `visit` with each Index.
  template <class Self, class Visit>
  static void each_index(Self& nest, Visit visit) {
    for (auto& expr : nest.exprs) visit(expr.index);
    for (auto& store : nest.stores) visit(store.index);
    if (nest.scatter) visit(nest.scatter->owner);
  }
};

/// What reading or writing an element costs, on the scale of Cost.
inline constexpr int kAccessCost = 2;

/// The work at one point, on the scale of Cost.
int cost_of(const Nest& nest);

/// Whether `nest` has a bitcast from or to a 16-bit float. Kernels hold those as float32, and the usual conversions
/// change a NaN's bits. A kernel with such a nest must therefore load and store them with exact conversions.
bool bitcasts_half(const Nest& nest);

/// Which axes each part of a Nest varies along, through data indices and guards too.
class Dependence {
 public:
  explicit Dependence(const Nest& nest);

  Axes of(ExprId expr) const { return axes_[expr]; }
  Axes of(const Atom& atom) const;
  Axes of(const Index& index) const;
  /// The axes of a whole chain of conditions. `of(guard)` gives only those of its last condition.
  Axes of_guard(ExprId guard) const;

  /// How far `index` moves for a step along `axis`, if that is the same everywhere.
  std::optional<std::int64_t> stride(const Index& index, int axis) const;

 private:
  const Nest& nest_;
  std::vector<Axes> axes_;
};

std::string to_string(const Nest& nest);

}  // namespace jute::jit
