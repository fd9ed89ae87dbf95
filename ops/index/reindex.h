/// Jittor's two meta-operators, which move elements by index expressions that are written as C.
///
/// `i0, i1, ...` run over the side called y, and the strings index the side called x. They may use `xshapeK`,
/// `yshapeK`, `xstrideK`, `ystrideK`, `@eN(...)`, `extrasNshapeK`, C's operators and casts, and min, max, abs, floor,
/// ceil, round and sqrt. A condition may also use `xidK` and, in `reindex`, `@x(...)`. Division truncates towards zero.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/base/operand.h"

namespace jute {

/// result[i0, i1, ...] = x[indexes...], or `overflow_value` where that is out of range or a condition holds.
Var reindex(const Var& x, const Shape& shape, const std::vector<std::string>& indexes, Scalar overflow_value = 0,
            const std::vector<std::string>& overflow_conditions = {}, std::span<const Var> extras = {});

/// The same with an index Var for each axis of x. They broadcast to the result's shape, and serve as the extras.
Var reindex_var(const Var& x, std::span<const Var> indexes, Scalar overflow_value = 0,
                const std::vector<std::string>& overflow_conditions = {});

/// result[indexes...] is combined with y[i0, i1, ...], unless that is out of range or a condition holds.
/// `op` is any of `reduce`'s except mean, or "void", where the last write wins. Cells start at the identity of `op`;
/// for maximum and minimum that is the lowest or highest finite value.
Var reindex_reduce(const Var& y, std::string_view op, const Shape& shape, const std::vector<std::string>& indexes,
                   const std::vector<std::string>& overflow_conditions = {}, std::span<const Var> extras = {});

/// A greedy choice, as in non-maximum suppression: returns each index i along the first axis of x for which
/// `fail_condition` holds with no index j that was chosen earlier. The condition reads elements as `@x(i, ...)` and
/// `@x(j, ...)`. It syncs, and chooses on the host.
Var candidate(const Var& x, const std::string& fail_condition, Dtype dtype = Dtype::int32);

}  // namespace jute
