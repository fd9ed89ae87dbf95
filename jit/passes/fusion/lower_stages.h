/// From values to loop nests.
#pragma once

#include <span>
#include <vector>

#include "jit/ir/nest.h"
#include "jit/passes/fusion/choose_roots.h"
#include "jit/passes/fusion/layout.h"

namespace jute::jit {

/// The inputs of every fusion pass after choose_roots.
struct Context {
  const Program& program;
  const Layouts& layouts;
  const Roots& roots;
};

/// The computation of one root, with every value that is inlined into it.
struct Stage {
  ValueId value;
  /// The loops run over the root, or the source of a reduction or scatter, in the order of its layout, without the axes
  /// of size 1. Empty for a heavy node.
  Nest nest;
  /// The roots that the stage reads, in rising order.
  std::vector<ValueId> inputs;
  /// Whether the stage runs over a single row, as with a batch of one.
  bool is_one_row = false;

  const Store& store() const { return nest.stores.front(); }
  bool is_heavy() const { return nest.stores.empty(); }
  bool reduces() const { return !is_heavy() && store().combine.has_value(); }
};

/// Returns a stage for every root that is needed and is not a buffer, in the Program's order.
[[nodiscard]] std::vector<Stage> lower_stages(const Context& context);

/// Returns one nest for `values`, whose stages have equal extents and read each other only at the point that is being
/// written. They share their loads and common work, and get a Store each.
[[nodiscard]] Nest lower_together(const Context& context, std::span<const ValueId> values);

/// Like lower_together, for elementwise `values` of rows * columns elements each, with one loop over the rows and one
/// over the columns.
[[nodiscard]] Nest lower_as_matrix(const Context& context, std::span<const ValueId> values, std::int64_t rows,
                                   std::int64_t columns);

}  // namespace jute::jit
