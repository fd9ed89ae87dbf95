#include "ops/nn/embedding_bag.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/creation.h"
#include "ops/core/nodes.h"
#include "ops/index/gather.h"
#include "ops/index/ranks.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

constexpr std::string_view kOp = "embedding_bag";

/// Returns the bag of each element of `index`, and the number of bags.
std::pair<Var, std::int64_t> bags_of(const Var& index, const Var& offsets, bool include_last_offset) {
  if (index.rank() == 2 && !offsets.defined()) {
    return {node::broadcast(coordinate(index.shape(), 0), index.shape()), index.shape()[0]};
  }
  if (index.rank() != 1 || !offsets.defined() || offsets.rank() != 1) {
    refuse(kOp, "the input has shape {}; expected a matrix and no offsets, or a vector and a vector of offsets",
           to_string(index.shape()));
  }
  require_integer(kOp, offsets.dtype());
  const std::vector<std::int64_t> starts = to_vector<std::int64_t>(offsets);
  const bool are_valid = starts.empty()
                             ? !include_last_offset
                             : starts[0] == 0 && std::ranges::is_sorted(starts) && starts.back() <= index.numel();
  if (!are_valid) refuse(kOp, "offsets should rise from 0 to at most {}, the length of the input", index.numel());
  return {searchsorted(offsets, coordinate(index.shape(), 0), true) - 1,
          offsets.numel() - (include_last_offset ? 1 : 0)};
}

}  // namespace

Var embedding_bag(const Var& index, const Var& weight, const Var& offsets, const BagOptions& options) {
  const auto& [mode, factors, include_last_offset, padding_idx] = options;
  if (mode != "sum" && mode != "mean" && mode != "max") refuse(kOp, "mode is '{}'; expected sum, mean or max", mode);
  if (weight.rank() != 2) refuse(kOp, "the weight has shape {}; expected a matrix", to_string(weight.shape()));
  require_float(kOp, weight.dtype());
  if (factors.defined() && (mode != "sum" || factors.shape() != index.shape())) {
    refuse(kOp, "per_sample_weights need the mode sum, and the input's shape {}", to_string(index.shape()));
  }
  auto [bags, count] = bags_of(index, offsets, include_last_offset);
  if (padding_idx) {
    const std::int64_t size = weight.shape()[0];
    if (*padding_idx < -size || *padding_idx >= size) {
      refuse<IndexError>(kOp, "padding_idx {} is out of range for {} rows", *padding_idx, size);
    }
    bags = where(equal((cast(index, Dtype::int64) - *padding_idx) % size, 0), -1, bags);  // Segments drop an id of -1.
  }

  Var rows = cast(embedding(index, weight), working_type(weight.dtype()));
  if (factors.defined()) rows = rows * unsqueeze(cast(factors, rows.dtype()), -1);
  if (mode == "sum") return cast(segment_sum(rows, bags, count), weight.dtype());
  const Var sizes = unsqueeze(segment_sum(constant(1, rows.dtype(), index.shape()), bags, count), -1).stopped();
  return cast(mode == "mean" ? segment_sum(rows, bags, count) / maximum(sizes, 1)
                             : where(sizes > 0, segment_max(rows, bags, count), 0),
              weight.dtype());
}

}  // namespace jute
