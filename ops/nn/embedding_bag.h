/// Looks up bags of rows in a table, and reduces each bag to one row.
#pragma once

#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

struct BagOptions {
  /// sum, mean or max.
  std::string_view mode = "mean";
  /// A factor for each index, in the mode sum.
  Var per_sample_weights = {};
  /// Whether `offsets` ends with the end of the last bag.
  bool include_last_offset = false;
  /// A row that counts for nothing, in a mean's divisor too.
  std::optional<std::int64_t> padding_idx = {};
};

/// Gives [bags, columns of `weight`]. `index` is a matrix with a bag in each row, or a vector in which bag b starts at
/// offsets[b]. An empty bag gives zeros. It syncs to check the offsets.
Var embedding_bag(const Var& index, const Var& weight, const Var& offsets = {}, const BagOptions& options = {});

}  // namespace jute
